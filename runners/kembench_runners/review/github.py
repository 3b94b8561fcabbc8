"""Keeps one comment on the pull request that a finished workflow run belongs to."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import httpx
from pydantic import BaseModel, SecretStr, StringConstraints, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from kembench_results.errors import KembenchError, UsageError
from kembench_results.textfile import explain, read_text
from kembench_runners.review import findings, report

MARKER = "<!-- kembench review -->"
AUTHOR = "github-actions[bot]"
MAX_COMMENT = 65_536
MAX_EVENT_BYTES = 4 << 20
PAGE = 100
MAX_PAGES = 100


class Context(BaseSettings):
    """What GitHub tells a job. None of it has a default, so nothing is sent anywhere by accident."""

    model_config = SettingsConfigDict(env_prefix="GITHUB_", env_ignore_empty=True)

    api_url: str
    server_url: str
    repository: Annotated[str, StringConstraints(pattern=r"^[\w.-]+/[\w.-]+$")]
    event_path: Path
    token: SecretStr


class Repository(BaseModel):
    full_name: str


class WorkflowRun(BaseModel):
    id: int
    event: str
    conclusion: str | None = None
    head_sha: Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{40,64}$")]
    head_branch: str
    head_repository: Repository


class Event(BaseModel):
    workflow_run: WorkflowRun


def comment(path: Path) -> str:
    """Posts the review in `path`, or that there is none, and says what it did.

    The pull request is found from the event alone: the file is not trusted to name it.
    """
    try:
        context = Context()
    except ValidationError as error:
        name = f"GITHUB_{error.errors()[0]['loc'][0]}".upper()
        raise UsageError(f"{name} is missing or wrong; this command is for a GitHub workflow") from None
    try:
        run = Event.model_validate_json(read_text(context.event_path, MAX_EVENT_BYTES)).workflow_run
    except ValidationError as error:
        raise explain(error, str(context.event_path)) from None
    if run.event != "pull_request":
        return "Not a pull request's run: nothing posted."
    if run.conclusion == "cancelled":
        return "The run was cancelled: nothing posted."

    headers = {
        "Authorization": f"Bearer {context.token.get_secret_value()}",
        "Accept": "application/vnd.github+json",
    }
    with httpx.Client(
        base_url=f"{context.api_url}/repos/{context.repository}", headers=headers, timeout=30
    ) as api:
        owner = run.head_repository.full_name.partition("/")[0]
        pulls = _listed(api, "/pulls", head=f"{owner}:{run.head_branch}", state="open")
        number = next((pull["number"] for pull in pulls if pull["head"]["sha"] == run.head_sha), None)
        if number is None:
            return "No open pull request is at this commit any more: nothing posted."
        body = {"body": _body(path, run, f"{context.server_url}/{context.repository}/actions/runs/{run.id}")}
        for earlier in _listed(api, f"/issues/{number}/comments"):
            if (earlier.get("user") or {}).get("login") == AUTHOR and (earlier.get("body") or "").startswith(
                MARKER
            ):
                _call(api, "PATCH", f"/issues/comments/{earlier['id']}", json=body)
                return f"Updated the comment on #{number}."
        _call(api, "POST", f"/issues/{number}/comments", json=body)
        return f"Commented on #{number}."


def _body(path: Path, run: WorkflowRun, link: str) -> str:
    footer = f"For {run.head_sha[:12]}, as reported by [the pull request's own job]({link})."
    try:
        return f"{MARKER}\n{report.markdown(findings.read(path), MAX_COMMENT - len(MARKER) - 1, footer)}"
    except KembenchError:
        # The cause would quote the file. An earlier comment must not stay as if it were current.
        return f"{MARKER}\n## kembench: no report\n\nThe job's log says why.\n\n{footer}\n"


def _call(api: httpx.Client, method: str, path: str, **options: Any) -> Any:
    try:
        response = api.request(method, path, **options)
        if not response.is_success:
            raise KembenchError(
                f"GitHub answered {method} {path} with {response.status_code}: {response.text[:300]}"
            )
        return response.json()
    except (httpx.HTTPError, ValueError) as error:
        raise KembenchError(f"GitHub did not answer {method} {path}: {error}") from None


def _listed(api: httpx.Client, path: str, **filters: str) -> Iterator[dict[str, Any]]:
    for page in range(1, MAX_PAGES + 1):
        entries = _call(api, "GET", path, params={**filters, "per_page": PAGE, "page": page})
        yield from entries
        if len(entries) < PAGE:
            return
    raise KembenchError(f"{path} has more than the limit of {MAX_PAGES * PAGE:,} entries")
