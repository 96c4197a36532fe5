# Passes `eval`. Pull the image first.
services:
  default:
    image: ${IMAGE:-python:3.12-slim}
    x-local: true
    command: tail -f /dev/null
    init: true
    network_mode: none
    user: "65534:65534"
    cap_drop: [ALL]
    security_opt: [no-new-privileges]
    read_only: true
    # The probe runs from here.
    tmpfs: ["/tmp:size=128m,exec"]
    working_dir: /tmp
    mem_limit: 1g
    memswap_limit: 1g
    cpus: 0.5
    pids_limit: 256
    logging: {driver: none}
