"""The playground and the rating study, as pages and JSON interfaces."""

from importlib.util import find_spec

from qdgan.errors import InputError

if not (find_spec("fastapi") and find_spec("uvicorn")):
    raise InputError('The pages need the extra "web". In qdgan\'s folder, run: pip install ".[web]"')
