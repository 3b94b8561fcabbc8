"""Turns a job into subjects: what it asks for, with their members, and whether they can run here."""

import itertools
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from kembench_harness.build import providers
from kembench_harness.build import toolchain as toolchains
from kembench_harness.build.foreign import needs
from kembench_harness.build.subject import Subject
from kembench_harness.build.toolchain import Toolchain
from kembench_harness.catalog import Catalog, combiners
from kembench_harness.catalog.manifest import Implementation
from kembench_harness.host import system
from kembench_harness.job import Job
from kembench_results.errors import KembenchError, UsageError
from kembench_results.format.build_key import BuildKey

# A combiner's members, with theirs.
MAX_MEMBERS = 1024


def unavailable(implementation: Implementation, toolchain: Toolchain) -> str | None:
    """Returns why this machine cannot run it, whatever its code is like."""
    if reason := needs.elsewhere(implementation, toolchain) or toolchain.lacks(implementation.features):
        return reason
    if implementation.provider and not toolchain.native:
        return f"{implementation.provider} is built only for this machine's architecture"
    if implementation.provider and (reason := providers.missing(implementation.provider)):
        return reason
    if "crypto" in implementation.libraries and not implementation.provider:
        version = toolchains.openssl_version(toolchain.command)
        if not version or version.startswith("OpenSSL 1."):
            return (
                f"needs the headers of OpenSSL 3 for {toolchain.architecture}: {system.install('libssl-dev')}"
            )
    return None


def select(job: Job) -> list[Subject]:
    """Returns the job's subjects. A selector may be missing from some of its trees, but not from all."""
    system.require_linux()
    chains = list(dict.fromkeys(toolchains.resolve(compiler, job.sanitize) for compiler in job.compilers))
    if len({chain.name for chain in chains}) < len(chains):
        raise UsageError("two compiler lines differ only in a folder, so tables could not tell them apart")
    catalogs = [(tree, Catalog(tree.folder, job.paths_of(tree))) for tree in job.trees]
    subjects: dict[BuildKey, Subject] = {}
    wanted: dict[BuildKey, tuple[str, ...]] = defaultdict(tuple)
    for selection in job.selections:
        for selectors in [[selector] for selector in selection.selectors] or [[]]:
            errors = []
            for tree, catalog in catalogs:
                try:
                    found = catalog.select(selectors, {chain.architecture for chain in chains})
                except UsageError as error:
                    errors.append(error)
                    continue
                own = filter(None, (catalog.root, tree.copy_root, *job.paths_of(tree)))
                within = tuple(map(Path.resolve, own)) if job.untrusted else None
                found = [each for each in found if tree.builds is None or each.name in tree.builds]
                for each, chain in itertools.product(found, chains):
                    one = Subject(each, chain, tree.revision, job.timeout, within=within)
                    if one.key not in subjects:
                        subjects[one.key] = resolve(one, catalog)
                    wanted[one.key] += selection.operations or ("",)
            if len(errors) == len(catalogs):
                raise errors[-1]
    return [replace(subject, wanted=wanted[key]) for key, subject in subjects.items()]


def resolve(subject: Subject, catalog: Catalog) -> Subject:
    """Returns the subject with its members, and unsupported if it or any of them is."""
    if catalog.size(subject.implementation) > MAX_MEMBERS:
        limits = f"deeper than {combiners.MAX_DEPTH}, or number more than {MAX_MEMBERS:,} in all"
        return subject.refused("failed", f"members go round in a circle, or {limits}")
    if reason := unavailable(subject.implementation, subject.toolchain):
        return subject.refused("unsupported", reason)
    try:
        found = catalog.members(subject.implementation)
    except KembenchError as error:
        return subject.refused("unsupported", str(error))
    members = tuple(resolve(replace(subject, implementation=one), catalog) for one in found)
    # One request to a combiner may call each member many times.
    timeout = subject.timeout * max(1, len(members))
    return replace(subject, members=members, timeout=timeout, catalog=catalog).unless_refused(members)
