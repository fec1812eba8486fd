"""armnn batch"""

import dataclasses
import hashlib
import itertools
import sys
import time
from collections.abc import Iterable
from contextlib import ExitStack, closing, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from armnn.backend.config import available_cpus
from armnn.graph import refuse_if
from armnn_cli.dataset.accuracy import Accuracy, Grader, folders_as_labels
from armnn_cli.dataset.items import Backlog
from armnn_cli.extras import require_extra
from armnn_cli.files.framing import Framing
from armnn_cli.files.labels import Labels
from armnn_cli.inputs import LabelsOption
from armnn_cli.model import ModelOptions
from armnn_cli.pixels import PixelOptions
from armnn_cli.summary import plans_made, show_plans
from armnn_cli.terminal import JsonFlag, plain, progress_bar, show, show_json, tell

if TYPE_CHECKING:
    from armnn_cli.dataset.store import Store
    from armnn_cli.dataset.worker import Job

_MOST_DECODERS = 8


def batch(
    model: ModelOptions,
    folder: Annotated[
        Path,
        Argument(
            metavar="INPUTS", help="A folder of images or arrays, with one item in each file."
        ),
    ],
    output: Annotated[
        Path, Option("--output", "-o", metavar="DIR", help="The folder for the Parquet files.")
    ],
    pixels: PixelOptions,
    labels: LabelsOption = None,
    accuracy: Annotated[
        bool,
        Option("--accuracy", help="Folder names are classes: report top-1 and top-5 accuracy."),
    ] = False,
    batch_size: Annotated[
        int, Option(min=1, metavar="N", help="Items in one run, if the model takes batches.")
    ] = 8,
    ray: Annotated[
        str | None,
        Option(
            metavar="local|HOST:PORT", help="Run on Ray Data: start it here, or join a cluster."
        ),
    ] = None,
    workers: Annotated[
        int | None,
        Option(min=1, metavar="N", help="Ray workers. Default: as many as fit, at --threads each."),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Run a model on every file in a folder, and write the results as Parquet.

    A bad file is reported and the rest go on. Repeat the command to resume a job that was stopped.

    \b
    armnn batch mobilenet.tflite photos --output results --mean 127.5 --std 127.5
    armnn batch resnet.onnx /data/photos --output results --ray head-node:6379
    """
    require_extra("batch", "armnn batch")
    from armnn_cli.dataset.cluster import process_on_ray  # These import Arrow, which is slow.
    from armnn_cli.dataset.columns import RANKING
    from armnn_cli.dataset.store import FAILURES, Store
    from armnn_cli.dataset.worker import Job, Worker

    refuse_if(not folder.is_dir(), f"{folder} is not a folder; for one file, use `armnn run`")
    refuse_if(workers and not ray, "--workers counts Ray's workers; add --ray, or use --threads")
    if ray:
        model = dataclasses.replace(model, threads=model.threads or 1)
    cpus = model.threads or available_cpus()
    start = time.perf_counter()
    with model.load() as session, ExitStack() as resources:
        classes = Labels.find(labels, session.metadata if pixels.from_metadata else {})
        if accuracy and not classes:
            classes = folders_as_labels(folder, output)
        grader = Grader(classes) if accuracy and classes else None
        decoders = min(cpus, _MOST_DECODERS)
        job = Job(folder.resolve(), pixels.preparation(session), classes, batch_size, decoders)
        store = resources.enter_context(Store(output, _settings(model, job, labels)))
        backlog = resources.enter_context(closing(Backlog(job.folder, output, store.done())))
        refuse_if(not backlog.total, f"{folder} holds no files")
        if grader:
            grader.require_a_class(itertools.chain(backlog, store.done()))
        if ray and backlog.done < backlog.total:
            tables = process_on_ray(ray, session, job, backlog, workers, cpus)
        else:
            tables = Worker(session, job).process(backlog)
        with redirect_stdout(sys.stderr), closing(tables):  # Ray prints its news.
            failed = _keep(tables, store, backlog)
        refuse_if(failed == backlog.total, f"every item failed; {output / FAILURES} says why")
        grades = grader.grade(store.rows(*RANKING)) if grader else None
        plans = [] if ray else plans_made(session)  # Each of Ray's workers has its own.
    seconds = time.perf_counter() - start
    written = backlog.total - backlog.done - failed
    if as_json:
        counts = {"written": written, "already_done": backlog.done, "failed": failed}
        report = {"output": str(output), "items": backlog.total, **counts, "seconds": seconds}
        report["plans"] = plans
        show_json(report | ({"accuracy": dataclasses.asdict(grades)} if grades else {}))
        return
    show(f"Wrote {written} of {backlog.total} items to {output} in {seconds:.1f} s.")
    if backlog.done:
        show(f"Already done: {backlog.done}.")
    if failed:
        show(f"Failed: {failed}. See {output / FAILURES}; the next run tries them again.")
    if len(plans) > 1:
        show_plans(plans, indent=7)
    if grades:
        _show_accuracy(grades)


def _show_accuracy(grades: Accuracy) -> None:
    show(f"Accuracy over {grades.items} items: top-1 {grades.top_1:.1%}, top-5 {grades.top_5:.1%}.")
    if grades.unknown:
        show(f"Left out, as no folder of theirs names a class: {grades.unknown}.")


def _keep(tables: Iterable[Any], store: "Store", backlog: Backlog) -> int:
    """Store the results as they come, and count the failures."""
    failed = 0
    with progress_bar(backlog.total, backlog.done) as advance:
        for table in tables:
            for failure in store.add(table):
                failed += 1
                tell(plain(f"skipped '{failure['path']}': {failure['error']}"))
            advance(len(table))
    return failed


def _settings(model: ModelOptions, job: "Job", label_file: Path | None) -> dict[str, object]:
    """A setting at its default is None, which is how a job of an earlier release records it."""
    from armnn_cli.dataset.store import WEIGHTS

    scaling, framing = job.preparation.scaling, job.preparation.framing
    labels = job.labels.lines if job.labels else None
    return {
        "model": _digest(model.path),
        WEIGHTS: list(map(_digest, model.weight_files)),
        "input folder": str(job.folder),
        "--mean or --std": scaling and dataclasses.asdict(scaling),
        "--fit": None if framing == Framing() else dataclasses.asdict(framing),
        "--bgr": job.preparation.bgr or None,
        "--labels": _digest(label_file) if label_file else labels,
        "--shape": model.shape or None,
        "--signature": model.signature,
        "--fp16": model.fp16,
        "--fast-math": model.fast_math,
        "fp16_arithmetic": model.fp16_arithmetic or None,
    }


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
