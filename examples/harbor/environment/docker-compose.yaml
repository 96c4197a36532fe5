# Harbor prepares and grades as root, here with no capability. The agent is `nobody`.
services:
  main:
    init: true
    network_mode: none
    cap_drop: [ALL]
    security_opt: [no-new-privileges]
    read_only: true
    tmpfs:
      # The probe runs from here.
      - /tmp:size=128m,exec
      - /app:size=64m
      - /solution:size=8m,mode=755,exec
      - /tests:size=8m,mode=755,exec
    volumes:
      - logs:/logs
    memswap_limit: 1g
    pids_limit: 256
    logging: {driver: none}

volumes:
  # Bounded like a tmpfs, which `docker cp` could not read.
  logs:
    driver_opts: {type: tmpfs, device: tmpfs, o: "size=64m,mode=755"}
