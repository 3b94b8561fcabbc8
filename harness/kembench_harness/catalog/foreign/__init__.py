"""Recognises other people's folders, which have no manifest."""
