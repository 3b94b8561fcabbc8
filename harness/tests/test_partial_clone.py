"""A folder's own git settings run nothing when its commit is recorded."""

import subprocess

from kembench_harness.host import provenance


def test_a_missing_commit_is_not_fetched(tmp_path):
    def git(*arguments):
        subprocess.run(["git", "-C", tmp_path, *arguments], check=True, capture_output=True)

    (tmp_path / "kem.c").touch()
    git("init")
    git("add", "kem.c")
    git("-c", "user.name=Test", "-c", "user.email=test@example.org", "commit", "-m", "Start")
    head = provenance.working_tree(tmp_path, [tmp_path]).id
    git("config", "remote.origin.promisor", "true")
    git("config", "remote.origin.url", str(tmp_path))
    git("config", "remote.origin.uploadpack", "touch ran; false")
    (tmp_path / ".git/objects" / head[:2] / head[2:]).unlink()

    assert provenance.working_tree(tmp_path, [tmp_path]) is None
    assert not (tmp_path / "ran").exists()
