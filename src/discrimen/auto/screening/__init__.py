"""What is done to a table before any learner sees it. Start with `screen.py`."""
