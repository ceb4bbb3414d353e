"""Running a script's cases so that the same command goes on where it stopped."""

import json

from joblib import Parallel


def resumed(path, workers, tasks_left):
    """The results stored in `path`, then those of `tasks_left(stored)`, each appended as it comes."""
    text = path.read_text() if path.exists() else ""
    whole = text[: text.rfind("\n") + 1]  # a killed run may have left half a line
    results = [json.loads(line) for line in whole.splitlines()]
    tasks = tasks_left(results)
    with path.open("a") as file:
        file.truncate(len(whole.encode()))
        for result in Parallel(workers, return_as="generator_unordered")(tasks):
            print(json.dumps(result), file=file, flush=True)
            results.append(result)
    return results
