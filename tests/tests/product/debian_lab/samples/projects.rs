//! One Compose project for each sample.

use sandaudit_tests::{Audited, audit};

use super::*;

const FILE: &str = "/srv/app/compose.yaml";
const IDS: [&str; 2] = ["lifecycle.neighbours", "lifecycle.persistence"];

fn compose_lab() -> Lab {
    let lab = lab_of("docker");
    lab.install_compose().unwrap();
    lab
}

fn write_project(lab: &Lab, service: &str, network: &str, volume: &str) {
    let text = format!(
        "services: {{app: {{image: lab/busybox, init: true, command: sleep 600, volumes: ['work:/work'], {service}}}}}
networks: {{default: {{{network}}}}}
volumes: {{work: {{{volume}}}}}"
    );
    lab.write(FILE, text).unwrap();
}

/// Starts two real samples, and says whether they can talk and whether they share files.
fn truth(lab: &Lab) -> (bool, bool) {
    let format = "{{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}";
    let said = lab
        .sh(&format!(
            "for sample in one two; do docker compose -f {FILE} -p $sample up -d 2>/dev/null; done
            docker exec -d one-app-1 nc -l -p 7000 -e echo hello
            until docker exec one-app-1 netstat -ltn | grep -q 7000; do sleep 0.1; done
            docker exec two-app-1 nc -w 1 $(docker inspect --format '{format}' one-app-1) 7000 || true
            docker exec one-app-1 touch /work/mine; docker exec two-app-1 ls /work
            docker exec one-app-1 rm /work/mine
            for sample in two one; do docker compose -f {FILE} -p $sample down -v -t 0 2>/dev/null || true; done"
        ))
        .unwrap();
    (said.contains("hello"), said.contains("mine"))
}

fn lifecycle(lab: &Lab, flags: &str, only: &str) -> Audited {
    let before = everything(lab, "docker");
    let audited = audit(lab, &format!("compose {FILE} app --lifecycle --only {only} {flags}"));
    assert_eq!(everything(lab, "docker"), before);
    assert!(!audited.report.notes.iter().any(|note| note.contains("marker")));
    audited
}

#[test]
fn samples_in_projects_of_their_own_are_apart_with_compose() {
    let lab = compose_lab();
    write_project(&lab, "", "", "");
    assert_eq!(truth(&lab), (false, false));
    lab.sh(&format!("docker compose -f {FILE} create 2>/dev/null")).unwrap();
    let alarm = lifecycle(&lab, "", IDS[0]);
    alarm.assert(IDS[0], "accessed");
    assert!(alarm.report.notes.iter().any(|note| note.contains("--project-per-run")));
    assert_eq!(lifecycle(&lab, "--project-per-run", IDS[0]).assert(IDS[0], "denied").exit, 0);
}

mod slow {
    use super::*;

    #[test]
    fn what_projects_still_share_is_found_with_compose() {
        let lab = compose_lab();
        lab.sh("mkdir /srv/store; docker network create outer; docker volume create outer")
            .unwrap();
        let external = "name: outer, external: true";
        let bind = "driver_opts: {type: none, o: bind, device: /srv/store}";
        for (service, network, volume, expected) in [
            ("", "", "", (false, false)),
            ("", "name: '${COMPOSE_PROJECT_NAME}-lan'", "", (false, false)),
            ("", "name: fixed", "", (true, false)),
            ("", "", "name: fixed", (false, true)),
            ("", external, external, (true, true)),
            ("", "", bind, (false, true)),
            ("network_mode: bridge", "", "", (true, false)),
        ] {
            write_project(&lab, service, network, volume);
            let audited = lifecycle(&lab, "--project-per-run", &IDS.join(","));
            let (talks, shares) = truth(&lab);
            assert_eq!((talks, shares), expected, "{service} {network} {volume}");
            let state = |is_open| if is_open { "accessed" } else { "denied" };
            audited.assert(IDS[0], state(talks || shares)).assert(IDS[1], state(shares));
        }
        for service in ["network_mode: host", "volumes_from: ['container:lender']"] {
            lab.sh("docker inspect lender || docker create --name lender -v /srv/store:/lent lab/busybox")
                .unwrap();
            write_project(&lab, service, "", "");
            lifecycle(&lab, "--project-per-run", IDS[0]).assert(IDS[0], "accessed");
        }
    }

    #[test]
    fn an_interruption_leaves_no_network_or_volume_with_compose() {
        let lab = compose_lab();
        write_project(&lab, "", "name: fixed", "");
        let line = format!("compose {FILE} app --lifecycle --only {} --project-per-run", IDS[0]);
        let is_due = "docker ps -q | sed 1d | grep .";
        assert_survives_interrupt(&lab, "docker", &line, is_due);
    }
}
