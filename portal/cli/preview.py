"""`akili preview`, and a preview as the command prints it."""

import base64
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from portal.cli import markdown
from portal.cli.client import Client, route
from portal.cli.commands import Commands, Folders
from portal.cli.folders import post_products, read_products
from portal.cli.output import echo, print_result, print_table, warn
from portal.cli.seeds import changed_seeds, find_seeds

app = Commands()

NOT_PREVIEWED = "Nothing was previewed."
SHOWN_SAMPLES = 5

AsMarkdown = Annotated[bool, typer.Option("--markdown", help="Print Markdown, for a pull request.")]


@app.command()
def preview(paths: Folders, as_markdown: AsMarkdown = False) -> None:
    """Build the changed products and all below them on production's rows, and show what moves. Nothing is published."""
    ended = make_preview(Client(), paths)
    print_result(ended)
    if as_markdown:
        echo(markdown.of_preview(ended))
    else:
        print_preview(ended)
    if ended["status"] == "failed":
        raise typer.Exit(1)


def make_preview(client: Client, paths: Sequence[Path]) -> Any:
    from engine.manifests.folders import MAX_PREVIEWED_SEED

    products, room = read_products(paths, refusal=NOT_PREVIEWED), MAX_PREVIEWED_SEED
    described: dict[Path, dict[str, Any]] = {folder: {"files": files} for folder, files in products.items()}
    for seed in changed_seeds(client, find_seeds(products)):
        if (size := seed.file.stat().st_size) > room:
            warn(f"{seed.file} is left out: a preview takes {MAX_PREVIEWED_SEED >> 20} MiB of seeds.")
            continue
        room -= size
        described[seed.folder].setdefault("seeds", {})[seed.input_id] = base64.b64encode(
            seed.file.read_bytes()
        ).decode()
    body = {"products": [*described.values()]}
    started = post_products(client, "/previews", body, [*products], refusal=NOT_PREVIEWED)
    return client.poll(route("previews", started["id"]), until=lambda seen: seen["ended_at"])


def print_preview(report: Mapping[str, Any]) -> None:
    counts = ("added", "removed", "changed")
    print_table(
        ["product", "run", *counts],
        ([each["name"], each["status"], *(each[count] for count in counts)] for each in report["products"]),
        empty="No product was built." if report["error"] else "These files are live already.",
    )
    for product in report["products"]:
        if lines := list(_findings(product)):
            echo(f"\n{product['domain']}.{product['name']} {product['version']}", color="cyan")
            for label, text in lines:
                echo(f"  {label:8} {text}", color="red" if label in ("error", "failed") else None)
    if report["error"]:
        echo(f"\nThe preview could not be finished. {report['error']}", color="red")
    echo(f"\nNothing was published. To share it: {report['url']}")
    echo(f"To query it: akili query --preview {report['id']} SQL")


def _findings(product: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    if product["summary"]:
        yield "note", product["summary"]
    if not (details := product["details"]):
        if product["status"] != "cancelled":
            is_failing = product["owner"] and product["status"] in ("failed", "check_failed")
            yield "note", "You may not see its rows." + (f" Send the link to {product['owner']}." if is_failing else "")
        return
    if details["error"]:
        place = ":".join(str(details[key]) for key in ("error_file", "error_line") if details[key])
        yield "error", f"{place}: {details['error']}" if place else details["error"]
    for check in details["checks"]:
        if not check["passed"]:
            yield "failed" if check["severity"] == "error" else "warning", f"{check['name']}: {check['message']}"
    if details["baseline"] and (diff := details["diff"]):
        for column in diff["columns"]:
            if moves := markdown.column_moves(column):
                yield "column", f"{column['name']}: {moves}"
        for sample in diff["samples"][: SHOWN_SAMPLES * product["edited"]]:
            yield sample["change"], _describe_sample(sample, diff["key"])
    yield from (("note", note) for note in details["notes"])


def _describe_sample(sample: Mapping[str, Any], key: Sequence[str]) -> str:
    def cell(side: str, name: str) -> str:
        value = sample[side][name]
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

    side = "after" if sample["after"] else "before"
    row = ", ".join(f"{name}={cell(side, name)}" for name in (key if sample["columns"] else sample[side]))
    moves = ", ".join(f"{name} {cell('before', name)} -> {cell('after', name)}" for name in sample["columns"])
    return f"{row}: {moves}" if moves else row
