rules:
  unpinned-uses:
    config:
      policies:
        # GitHub's own actions may follow a major version; any other needs a commit.
        actions/*: ref-pin
        "*": hash-pin
