"""Writes docs/reference from the commands and the kinds themselves, or checks that it is up to date."""

import argparse
import inspect
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from typer.main import get_command

from nova_agent import main as agent
from nova_reconciler import main as scheduler
from nova_schemas.crds import json_schema
from nova_schemas.kinds import NOVA_KINDS
from nova_schemas.objects import Obj
from novactl.main import build_app

_FOLDER = Path(__file__).parents[1] / "docs/reference"
_NOTICE = "<!-- `make schemas` writes this page from the code. -->"


def _prose(text: object) -> str:
    """Markdown would read `<name>` as a tag, except inside backticks."""
    parts = " ".join(str(text or "").split()).replace("|", "\\|").split("`")
    return "`".join(part if at % 2 else part.replace("<", "&lt;").replace("*", "\\*") for at, part in enumerate(parts))


def _table(columns: tuple[str, ...], rows: list[tuple[object, ...]]) -> Iterator[str]:
    if rows:
        yield "\n".join(f"| {' | '.join(map(_prose, row))} |" for row in (columns, ["---"] * len(columns), *rows))


def _parameter(parameter: Any) -> tuple[object, ...]:
    is_option, annotation = parameter.param_type_name == "option", parameter.type_descriptor.annotation
    choices = [choice.value for choice in getattr(annotation, "__members__", {}).values()]
    value = "|".join(choices) or parameter.metavar or parameter.name.upper()
    names = [*parameter.opts, *parameter.secondary_opts] if is_option else []
    usage = " ".join(filter(None, (", ".join(names), "" if is_option and parameter.is_flag else value)))
    default = getattr(parameter.default, "value", parameter.default)
    shown = "required" if parameter.required else f"`{default}`" if default not in (None, False, "", [], ()) else ""
    return f"`{usage}{'...' if parameter.multiple or parameter.nargs == -1 else ''}`", shown, parameter.help


def _commands(command: Any, name: str) -> Iterator[str]:
    yield f"{'#' * min(name.count(' ') + 1, 3)} {name}"
    yield inspect.cleandoc(command.help or "")
    visible = [parameter for parameter in command.params if not getattr(parameter, "hidden", False)]
    yield from _table(("Argument or flag", "Default", "Meaning"), list(map(_parameter, visible)))
    described = set()
    for word, inner in getattr(command, "commands", {}).items():
        # A command's second name is in its help.
        if inner.help not in described:
            described.add(inner.help)
            yield from _commands(inner, f"{name} {word}")


def _flag(action: argparse.Action) -> tuple[object, ...]:
    meaning, _, default = str(action.help).removesuffix(")").partition(" (default ")
    value = "|".join(action.choices or ()) or action.metavar or action.dest.rpartition("_")[2].upper()
    shown = "required" if action.required else f"`{default}`" if default and " " not in default else default
    return f"`{action.option_strings[0]} {value}`", shown, f"{meaning[0].upper()}{meaning[1:]}."


def _program(parser: argparse.ArgumentParser) -> Iterator[str]:
    yield f"# {parser.prog}"
    yield f"{parser.description} A `TIME` is written like `90s` or `1m30s`, and a `BOOL` is `true` or `false`."
    yield from _table(("Flag", "Default", "Meaning"), [_flag(one) for one in parser._actions if one.dest != "help"])


def _forms(schema: Obj, definitions: Obj) -> list[Obj]:
    """What the value may be, other than null."""
    if "$ref" in schema:
        return _forms(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return [form for option in options for form in _forms(option, definitions)]
    return [] if schema.get("type") == "null" else [schema]


def _type_of(form: Obj, definitions: Obj) -> str:
    if values := form.get("enum") or ([form["const"]] if "const" in form else ()):
        return " or ".join(f"`{value}`" for value in values)
    if "matchLabels" in form.get("properties", ()):
        return "label selector"
    for word, inner in (("list", form.get("items")), ("map", form.get("additionalProperties"))):
        if isinstance(inner, dict):
            return f"{word} of {' or '.join(_type_of(one, definitions) for one in _forms(inner, definitions)) or 'any'}"
    return str(form.get("type", "any"))


def _fields(form: Obj, path: str, definitions: Obj) -> Iterator[tuple[object, ...]]:
    for mark, inner in (("[]", form.get("items")), (".*", form.get("additionalProperties"))):
        for one in _forms(inner, definitions) if isinstance(inner, dict) else ():
            yield from _fields(one, path + mark, definitions)
    fields = form.get("properties", {})
    for name, field in () if "matchLabels" in fields else fields.items():
        forms, default = _forms(field, definitions), field.get("default")
        shown = f"`{json.dumps(default)}`" if default not in (None, "") else ""
        types = " or ".join(dict.fromkeys(_type_of(one, definitions) for one in forms))
        yield (
            f"`{path}.{name}`",
            types,
            "required" if name in form.get("required", ()) else shown,
            field.get("description"),
        )
        for one in forms:
            yield from _fields(one, f"{path}.{name}", definitions)


def _kind(model: Any) -> Iterator[str]:
    schema = json_schema(model)
    yield f"# {model.__name__}"
    yield f"{_prose(schema.get('description'))} Its `apiVersion` is `{model.API_VERSION}`.".strip()
    definitions = schema.get("$defs", {})
    for part in (name for name in schema["properties"] if name not in ("apiVersion", "kind", "metadata")):
        forms = _forms(schema["properties"][part], definitions)
        if rows := list(dict.fromkeys(row for form in forms for row in _fields(form, part, definitions))):
            yield f"## {part}"
            yield from _table(("Field", "Type", "Default", "Meaning"), rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    is_check = parser.parse_args().check
    pages = {"novactl": _commands(get_command(build_app([])), "novactl")}
    pages |= {flags.prog: _program(flags) for flags in (scheduler.flags(), agent.flags())}
    pages |= {model.__name__.lower(): _kind(model) for model in NOVA_KINDS.values()}
    for name, blocks in pages.items():
        path, text = _FOLDER / f"{name}.md", "\n\n".join(filter(None, (_NOTICE, *blocks))) + "\n"
        if not is_check:
            path.write_text(text, "utf-8")
        elif not path.exists() or path.read_text("utf-8") != text:
            raise SystemExit(f"{path} is out of date; run `make schemas`")


if __name__ == "__main__":
    main()
