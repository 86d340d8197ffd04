"""`nextsym explain`."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from nextsym_app.cli.asking import ask
from nextsym_app.cli.faults import CommandError, remarking
from nextsym_app.cli.flags import DataFlags, ModelFlags, RunFlags, UsingFlags, with_flag_groups
from nextsym_app.cli.regimes import show_regimes
from nextsym_app.cli.request import read_files, request_fields
from nextsym_app.cli.risk import an_image
from nextsym_app.cli.saved import open_model
from nextsym_app.cli.wording import plain
from nextsym_app.reading.options import ReadOptions, shown


@with_flag_groups
def explain(
    data: DataFlags,
    using: UsingFlags,
    read_options: ReadOptions,
    run_flags: RunFlags,
    states: Annotated[
        int | None, Option(help="How many. Default: the fewest that explain the data.")
    ] = None,
    known_hmm: Annotated[
        Path | None, Option(help="Use the model in this file, which --json printed.")
    ] = None,
    per_symbol: Annotated[
        bool, Option("--per-symbol", help="With --json: each position's state probabilities.")
    ] = False,
    plot: Annotated[
        Path | None, Option(help="Draw the regimes in a .png, .svg or .pdf.", callback=an_image)
    ] = None,
) -> None:
    """Print the regimes behind a file's sequence, and which one it is in now."""
    with remarking(run_flags.json) as remarks:
        if data.ends is not None:
            raise CommandError("Regimes do not depend on how runs end. Leave out --ends.")
        base = open_model(using.using, run_flags)
        reading, _, notes = read_files(data, read_options, base.vocabulary if base else None)
        if reading.ids and data.given is None:
            notes.append(f"All runs teach the model. The path is that of {shown(reading.ids[-1])}.")
        for note in notes:
            remarks.print(plain(note), style="dim")
        fields = request_fields(reading, data, ModelFlags(), using)
        for name in ("model", "ends"):  # which a file of event dates sets for predictions
            fields.pop(name, None)
        fields |= {"states": states, "per_symbol": per_symbol}
        if known_hmm:
            fields |= _known(known_hmm, reading.is_real)
        text = ask("explain_real" if reading.is_real else "explain", fields, run_flags, base)
        if run_flags.json:
            print(text)
        else:
            show_regimes(json.loads(text), reading.step)
        if plot:
            _draw(plot, text, fields.get("sequence", []), reading.is_real)


def _known(path: Path, is_real: bool) -> dict[str, Any]:
    try:
        result = json.loads(path.read_bytes())
        return {name: result[name] for name in ["known_hmm", "alphabet"][: 1 if is_real else 2]}
    except OSError as error:
        raise CommandError(f"{path}: {error.strerror}.") from None
    except (ValueError, KeyError, TypeError, RecursionError):
        kind = "real values" if is_real else "symbols"
        raise CommandError(f"{path}: It is not what `explain --json` prints for {kind}.") from None


def _draw(path: Path, result: str, sequence: Any, is_real: bool) -> None:
    from nextsym import Explanation, RealExplanation
    from nextsym.plot import plot_regimes

    explanation = (RealExplanation if is_real else Explanation).model_validate_json(result)
    try:
        plot_regimes(explanation, sequence).savefig(path)
    except OSError as error:
        raise CommandError(f"Cannot write {path}: {error.strerror}.") from None
