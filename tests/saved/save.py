"""Save the cases with one release of the package, as files that every later release must load.

    python tests/saved/save.py            # this checkout, at the version in its pyproject.toml
    python tests/saved/save.py CHECKOUT   # the sources of another release

It writes VERSION.tar.xz beside itself. For each case, that holds what ``joblib.dump`` wrote, and a
JSON file with the results and the ``to_json()`` that the release gave. Run it when a release is
made, and never again for that release. Use the oldest supported scikit-learn: the later ones can
call its pickled scorers, but not the other way round.
"""

import importlib.metadata
import io
import json
import sys
import tarfile
import tomllib
from pathlib import Path

import joblib

HERE = Path(__file__).resolve().parent


def add(archive, name, content):
    member = tarfile.TarInfo(name)
    member.size = len(content)
    archive.addfile(member, io.BytesIO(content))


def main(checkout):
    release = tomllib.loads((checkout / "pyproject.toml").read_text("utf-8"))["project"]["version"]
    # A certificate records the installed version, which need not be that of these sources.
    installed = importlib.metadata.version
    importlib.metadata.version = lambda name: (
        release if name == "sklearn-ddwub" else installed(name)
    )
    sys.path.insert(0, str(checkout))
    importlib.import_module("sklearn_ddwub")
    sys.path.insert(0, str(HERE.parents[1]))
    from tests.saved import cases

    models = {name: cases.fitted(*search) for name, search in cases.searches().items()}
    with tarfile.open(HERE / f"{release}.tar.xz", "w:xz") as archive:
        for name, saved in (models | cases.certificates()).items():
            joblib.dump(saved, file := io.BytesIO())  # first, since reading results fills caches
            certificate = cases.certificate_in(saved)
            record = {
                "results": cases.results_of(saved, name),
                "json": certificate and certificate.to_json(),
            }
            add(archive, f"{name}.joblib", file.getvalue())
            add(archive, f"{name}.json", json.dumps(record).encode())


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve() if sys.argv[1:] else HERE.parents[1])
