"""The story that demo.sh tells: tasks arrive, workers start, tidelog explains one, and all go again."""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import ray

TASKS = 4
PATIENCE_S = 240


class Tidelog:
    """Runs tidelog's queries on one data directory."""

    def __init__(self, binary: str, data: str) -> None:
        self.binary = binary
        self.data = data

    def show(self, *args: str) -> None:
        print(f"\n$ tidelog {' '.join(args)}")
        subprocess.run([self.binary, *args, "--from", self.data], check=True)

    def workers(self) -> list[dict[str, object]] | None:
        """Returns None while the daemon is still starting."""
        command = [self.binary, "status", "--json", "--from", self.data]
        answer = subprocess.run(command, capture_output=True, check=False)
        if answer.returncode != 0:
            return None
        nodes = json.loads(answer.stdout)["nodes"]
        return [node for node in nodes if node["reason"] != "head"]

    def follow(
        self, goal: str, reached: Callable[[list[dict[str, object]]], bool]
    ) -> list[str]:
        """Prints each change in the workers until the goal is reached, and returns their names."""
        started = time.monotonic()
        shown = ""
        while (elapsed := time.monotonic() - started) < PATIENCE_S:
            workers = self.workers()
            if workers is not None:
                line = ", ".join(
                    f"{w['node']} {w['state']} ({w['reason']})" for w in workers
                )
                if line != shown:
                    print(f"  {elapsed:3.0f}s  {line or 'no workers'}")
                    shown = line
                if reached(workers):
                    return [str(w["node"]) for w in workers]
            time.sleep(0.5)
        sys.exit(f"Waited {PATIENCE_S}s in vain for {goal}.")


def crunch(release: Path) -> int:
    """Holds a CPU until the file exists."""
    while not release.exists():
        time.sleep(0.1)
    return 1


def main() -> None:
    binary, data, address = sys.argv[1:]
    tidelog = Tidelog(binary, data)
    release = Path(data).parent / "release"
    tidelog.follow("tidelog to start", lambda workers: True)
    ray.init(address=address, logging_level="ERROR")

    print(f"\nSubmitting {TASKS} tasks of one CPU each. The cluster has no CPU yet.")
    task = ray.remote(crunch)
    results = [task.remote(release) for _ in range(TASKS)]
    names = tidelog.follow(
        "busy workers",
        lambda workers: len(workers) > 1 and all(w.get("holders") for w in workers),
    )
    tidelog.show("status")
    tidelog.show("why", names[0])

    print(
        "\nLetting the tasks finish. The workers go once they have been idle for 12s."
    )
    release.touch()
    print(f"  {sum(ray.get(results, timeout=PATIENCE_S))} tasks done")
    tidelog.follow("the workers to go", lambda workers: not workers)
    tidelog.show("why", names[0])
    tidelog.show("replay", "--verify")
    print("\nThe cluster is back at zero workers, and its log says why.")


if __name__ == "__main__":
    main()
