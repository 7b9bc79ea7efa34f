# A short tour of the commands. `make demo` runs it.
set -e
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
step() { printf '\n== %s\n$ %s\n' "$1" "$2"; eval "$2"; }

step "Find two kinds of weather" \
    'trellium fit examples/weather.csv --sequence-column station --states 2 -o "$scratch/weather.hmm"'
step "Tag English text" 'echo "Time flies like an arrow. The glorpiest wugs were snarfing." | trellium tag'
step "Work a textbook exercise" 'trellium explain -m examples/ice_cream 3 1 3'
step "Learn two kinds of letter from a word list" \
    'trellium fit examples/words.txt --states 2 -o "$scratch/letters.hmm"'
step "Break a cipher" 'trellium decipher examples/cipher.txt'
