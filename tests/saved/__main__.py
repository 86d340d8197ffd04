import sys

from tests.saved import CASES, FOLDER, learned

folder = FOLDER / sys.argv[1]
folder.mkdir(exist_ok=True)
for name in CASES:
    if not any(FOLDER.glob(f"{folder.name}/{name}.nextsym")):
        # One file keeps its arrays, which no later release may use.
        learned(name).save(folder / f"{name}.nextsym", arrays=name == "renewal")
