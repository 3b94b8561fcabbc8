"""A git repository for a test to commit to."""

import subprocess

from support.tools import need

SETTINGS = ("user.name=test", "user.email=test@example.invalid", "protocol.file.allow=always")


class Repository:
    def __init__(self, root):
        need("git")
        root.mkdir(parents=True, exist_ok=True)
        self.root = root
        self.git("init", "--initial-branch=main")

    def git(self, *arguments):
        options = (word for setting in SETTINGS for word in ("-c", setting))
        done = subprocess.run(["git", *options, *arguments], cwd=self.root, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def commit(self, subject="A change"):
        """Commits every file, and returns the commit's id."""
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message", subject)
        return self.git("rev-parse", "HEAD")
