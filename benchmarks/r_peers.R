# One start of msm or depmixS4 on each model of r_peers.py, with its standard errors.
# Prints a line for each: its name, the log-likelihood and the least seconds of two runs.
suppressMessages({ library(msm); library(depmixS4) })
folder <- commandArgs(TRUE)[1]
read <- function(name) read.csv(file.path(folder, name))
report <- function(name, job) {
  seconds <- Inf
  for (run in 1:2) {
    set.seed(1)
    taken <- system.time(capture.output(value <- suppressWarnings(job())))[["elapsed"]]
    seconds <- min(seconds, taken)
  }
  cat(name, sprintf("%.6f", value), seconds, sep = "\t", fill = TRUE)
}
by_msm <- function(...) -eval.parent(substitute(msm(...)))$minus2loglik / 2
by_depmix <- function(...) {
  fitted <- fit(depmix(..., nstates = 2), verbose = FALSE)
  try(standardError(fitted), silent = TRUE)
  as.numeric(logLik(fitted))
}

cav <- read("cav.csv")
both_ways <- rbind(c(0, .25, 0, .25), c(.166, 0, .166, .166), c(0, .25, 0, .25), c(0, 0, 0, 0))
onward <- rbind(c(0, .148, 0, .0171), c(0, 0, .202, .081), c(0, 0, 0, .126), c(0, 0, 0, 0))
errors <- rbind(c(0, .1, 0, 0), c(.1, 0, .1, 0), c(0, .1, 0, 0), c(0, 0, 0, 0))
report("cav, seen", function() by_msm(state ~ years, PTNUM, cav, both_ways))
report("cav, exact death", function() by_msm(state ~ years, PTNUM, cav, both_ways, deathexact = 4))
report("cav, sex on two arcs", function() {
  arcs <- list("1-2" = ~sex, "1-4" = ~sex)
  by_msm(state ~ years, PTNUM, cav, both_ways, deathexact = 4, covariates = arcs)
})
report("cav, misclassified", function() {
  -msm(state ~ years, PTNUM, cav, onward, ematrix = errors, deathexact = 4,
       obstrue = firstobs)$minus2loglik / 2
})
report("cav, and dage on an arc", function() {
  -msm(state ~ years, PTNUM, cav, onward, ematrix = errors, deathexact = 4, obstrue = firstobs,
       covariates = list("1-2" = ~dage))$minus2loglik / 2
})

fev <- read("fev.csv")
decline <- rbind(c(0, exp(-6), exp(-9)), c(0, 0, exp(-6)), c(0, 0, 0))
volumes <- list(hmmNorm(100, 16), hmmNorm(54, 18), hmmIdent(999))
report("fev", function() by_msm(fev ~ days, ptnum, fev, decline, hmodel = volumes, deathexact = 3))
report("fev, acute on the means", function() {
  by_msm(fev ~ days, ptnum, fev, decline, hmodel = volumes, deathexact = 3,
         hcovariates = list(~acute, ~acute, NULL), hconstraint = list(acute = c(1, 1)))
})

speed <- read("speed.csv")
lengths <- as.vector(table(speed$series))
both <- list(gaussian(), binomial())
report("speed", function() by_depmix(list(rt ~ 1, correct ~ 1), speed, family = both, ntimes = lengths))
report("speed, Pacc on the transitions", function() {
  by_depmix(list(rt ~ 1, correct ~ 1), speed, transition = ~Pacc, family = both, ntimes = lengths)
})
report("speed, and on both columns", function() {
  by_depmix(list(rt ~ Pacc, correct ~ Pacc), speed, transition = ~Pacc, family = both, ntimes = lengths)
})

rat <- read("rat.csv")
report("rat", function() {
  by_depmix(choice ~ s1 + s2 + prev_choice + prev_answer, rat, family = binomial(),
            ntimes = as.vector(table(rat$session)))
})

respiratory <- read("respiratory.csv")
visits <- as.vector(table(respiratory$subject))
report("respiratory", function() by_depmix(outcome ~ 1, respiratory, family = binomial(), ntimes = visits))
report("respiratory, covariates on the start", function() {
  by_depmix(outcome ~ 1, respiratory, family = binomial(), ntimes = visits, prior = ~ active + baseline,
            initdata = respiratory[respiratory$visit == 1, ])
})

seatbelts <- read("seatbelts.csv")
seatbelts$month <- seq_len(nrow(seatbelts))
seatbelts$price <- 100 * seatbelts$PetrolPrice - 10
seatbelts$distance <- log(seatbelts$kms)
report("seatbelts", function() {
  by_msm(DriversKilled ~ month, data = seatbelts, qmatrix = rbind(c(0, .1), c(.1, 0)),
         hmodel = list(hmmPois(exp(-4.5)), hmmPois(exp(-4.9))), center = FALSE,
         hcovariates = list(~ price + distance, ~ price + distance),
         hcovinits = list(c(0, 1), c(0, 1)), fixedpars = c(6, 8))
})
