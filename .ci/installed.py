"""Use an installed dam_nbdev as a newcomer would. Run it in an empty folder, with no development tool installed."""

import json
import subprocess
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from pkgutil import walk_packages

import dam_nbdev as dam


def run(command: str) -> str:
    return subprocess.run(command.split(), check=True, stdout=subprocess.PIPE, text=True).stdout


package = Path(dam.__file__).parent
assert package.is_relative_to(sys.prefix) and (package / "py.typed").is_file()
assert not any(map(find_spec, ("nbdev", "fastcore", "pytest", "av", "dask", "dlib")))
for module in walk_packages([str(package)], "dam_nbdev."):
    import_module(module.name)

(face,) = map(json.loads, run("dam align --overlay face.jpg").splitlines())
assert len(face["landmarks"]) == 68 and face["confidence"] > 0.9 and Path("face.jpg").stat().st_size

faces, unseen = dam.synthetic_faces(40), dam.synthetic_faces(20, random_state=1)
dam.save_dataset(faces, "labels.xml")
run("dam train labels.xml -o mine.dam --set effort=0.1 --quiet")
print(run("dam evaluate labels.xml --model mine.dam --report report.html --quiet"))
for name, limit in {"mine.dam": 8, "cascade": 8, "bam": 12, "ram": 12, "ream": 12, "rapid": 12}.items():
    evaluation = dam.evaluate(dam.load(name), unseen)
    print(name, evaluation)
    assert evaluation.summary["median_nme"] < limit

dam.show(unseen[0].image, unseen[0].landmarks).figure.savefig("figure.png")
assert not list(Path(sys.executable).parent.glob("nbdev_test*")) and not list(package.rglob("*.nb[ic]"))
print(f"The package works, installed in {sys.prefix}.")
