"""Finding people, matching them across views and keeping their ids."""
