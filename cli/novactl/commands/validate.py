"""`novactl validate`: checks manifests without planning them, so it needs a fleet only for its versions and CRDs."""

from dataclasses import asdict, replace

from novactl.output import print_json, say
from novactl.preview import flags


@flags.grouped
def validate(
    paths: flags.Paths,
    fleet: flags.FleetFile = None,
    output: flags.PlainOutput = flags.PlainFormat.TABLE,
    *,
    reading: flags.Reading,
) -> None:
    """Find what an API server or Nova would refuse, in the input and in its GitSources."""
    from nova_schemas.text import plural
    from novactl.preview.admission import annotation_warnings, unchecked, version_warnings
    from novactl.preview.fleet import NO_FLEET, load_fleet
    from novactl.preview.following import read_inputs
    from novactl.preview.inputs import BadManifests

    as_json = output is flags.PlainFormat.JSON
    try:
        known = load_fleet(fleet, reading, flags.SchedulerFlags(), paths) if fleet else NO_FLEET
        inputs = read_inputs(paths, replace(known, from_hub=True), reading)
    except BadManifests as error:
        if as_json:
            print_json({"valid": False, "problems": [asdict(problem) for problem in error.problems]})
        raise
    documents = inputs.documents.values()
    clusters = {*known.cluster_objects, *inputs.clusters}
    warnings = [*inputs.warnings, *version_warnings(inputs, known.cluster_objects, lambda _: clusters)]
    warnings += annotation_warnings(inputs)
    gaps = unchecked(documents)
    notes = [*inputs.notes, *(f"{code}: {key}: {message}" for code, key, message in warnings)]
    if as_json:
        counts = {gap.name: len(gap.keys) for gap in gaps}
        print_json({"valid": True, "problems": [], "objects": len(documents), "unchecked": counts, "notes": notes})
    else:
        for note in (*notes, *(gap for gap in gaps if gap.keys)):
            say(str(note))
        files = {document.file for document in documents}
        say(f"Valid: {plural(len(documents), 'object')} in {plural(len(files), 'file')}")
