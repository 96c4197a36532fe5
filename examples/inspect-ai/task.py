"""An Inspect AI task. Samples start only in sandboxes that pass `eval` and cannot reach each other.

inspect eval task.py        # or `python task.py [COMPOSE-FILE]`, which exits with 1 on failure
"""

import sys

from inspect_ai import Task, eval, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import includes
from inspect_ai.solver import solver
from inspect_ai.util import sandbox
from sandaudit.inspect_ai import audit


@solver
def work():
    """Stands in for your agent, and needs no model."""

    async def solve(state, generate):
        result = await sandbox().exec(["expr", *state.input_text.split()])
        state.output.completion = result.stdout
        return state

    return solve


@task
def audited(compose="compose.yaml"):
    return Task(
        dataset=[Sample(input="6 * 7", target="42"), Sample(input="9 + 8", target="17")],
        sandbox=("docker", compose),
        setup=audit(neighbours=True),
        solver=work(),
        scorer=includes(),
    )


if __name__ == "__main__":
    [log] = eval(audited(*sys.argv[1:]), model=None, display="none")
    if log.status != "success":
        sys.exit(log.error.message if log.error else log.status)
    print("accuracy:", log.results.scores[0].metrics["accuracy"].value)
