"""`trellium align`"""

import click

from trellium.cli.data import expected_by
from trellium.cli.options import beam_option, encoding_option, hmm_option, output_option
from trellium.data.alignments import write_alignment
from trellium.data.reading import ReadOptions, SequenceFile
from trellium.files import check_extension, check_output, extension, write_text
from trellium.model.hmm import HMM
from trellium.model.pair import model_files
from trellium.model.profiles import align


@click.command("align")
@click.argument("data")
@hmm_option
@output_option
@beam_option
@encoding_option
def command(data: str, model_path: str, output: str, beam: float | None, encoding: str) -> None:
    """Align the sequences in DATA, such as a FASTA file, to a profile.

    The result is aligned FASTA, or Stockholm in a .sto file. Insertions are in lower case.

    \b
    Example:
      trellium align proteins.fa -m family.model -o aligned.sto
    """
    check_output(output, data, *model_files(model_path))
    check_extension(output, "an alignment", ".fa", ".fasta", ".fna")
    model = HMM.load(model_path, encoding=encoding)
    batch = SequenceFile(data, ReadOptions(encoding=encoding), expected_by(model)).whole()
    with batch.naming_lines():
        rows = align(model, batch, beam=beam)
    names = map(str, batch.names or range(1, len(rows) + 1))
    with write_text(output) as stream:
        is_stockholm = extension(output) in (".sto", ".stk", ".stockholm")
        write_alignment(stream, zip(names, rows, strict=True), is_stockholm)
