"""Runs a command in llm-sandbox, but only if the session's container passes a policy.

python run.py python:3.12-slim 'python -c "print(6 * 7)"'
python run.py python:3.12-slim id --defaults        # fails the audit
"""

import argparse
import sys

import sandaudit
from llm_sandbox import SandboxSession

# Passes `eval`.
CLOSED = {
    "network_mode": "none",
    "user": "65534:65534",
    "cap_drop": ["ALL"],
    "security_opt": ["no-new-privileges"],
    "read_only": True,
    # The probe runs from here.
    "tmpfs": {"/tmp": "size=128m,exec"},
    "mem_limit": "1g",
    "memswap_limit": "1g",
    "nano_cpus": 500_000_000,
    "pids_limit": 256,
    "log_config": {"type": "none"},
}

parser = argparse.ArgumentParser()
parser.add_argument("image")
parser.add_argument("command")
parser.add_argument("--defaults", action="store_true", help="use llm-sandbox's own settings")
arguments = parser.parse_args()

with SandboxSession(
    image=arguments.image,
    runtime_configs={} if arguments.defaults else CLOSED,
    skip_environment_setup=True,
    keep_template=True,
) as session:
    try:
        sandaudit.audit("container", session.container.id, policy="eval")
    except sandaudit.Error as error:
        print(error)
        sys.exit(error.exit_status)
    print(session.execute_command(arguments.command).stdout, end="")
