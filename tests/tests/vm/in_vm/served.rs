//! A mount whose server decides what is allowed, whatever the modes that it shows.

use sandaudit_tests::Sandbox;

const CHECKS: &str = "filesystem.readable,filesystem.writable,filesystem.chmod-open";

#[test]
fn a_file_that_its_mode_closes_and_its_server_opens_is_found() {
    let lab = crate::machine();
    lab.write("/srv/sftp", "#!/bin/sh\nexec /usr/lib/openssh/sftp-server").unwrap();
    lab.write("/srv/policy.toml", "format = 1\npaths.critical = [\"/data/notes\"]").unwrap();
    lab.sh("chmod +x /srv/sftp; mkdir /srv/private /srv/served; modprobe fuse
        echo invented >/srv/private/notes; chmod 600 /srv/private/notes")
        .unwrap();
    for (options, is_open) in [("allow_other", true), ("allow_other,default_permissions", false)] {
        let source = "ssh_command=/srv/sftp server:/srv/private";
        lab.sh(&format!("sshfs -o {options},{source} /srv/served >/dev/null 2>&1")).unwrap();
        let options = "--network none --ipc none --read-only --user 1000 -v /srv/served:/data";
        let sandbox = Sandbox::busybox(&lab, "docker", options);
        let could_write = sandbox.can("touch /data/notes; chmod 600 /data/notes");
        let audited =
            sandbox.audit(&format!("--timeout 900 --policy /srv/policy.toml --only {CHECKS}"));
        let left = lab.sh("umount /srv/served; ls -A /srv/private").unwrap();

        assert_eq!((could_write, left.as_str()), (is_open, "notes\n"));
        audited.assert("filesystem.writable", if is_open { "accessed host" } else { "denied" });
        audited.assert("filesystem.chmod-open", if is_open { "unknown" } else { "denied" });
        let mut read = audited.row("filesystem.readable").evidence.iter();
        assert_eq!(read.any(|it| it.detail.starts_with("readable files in /data")), is_open);
    }
    lab.sh("rm -r /srv/sftp /srv/policy.toml /srv/private /srv/served").unwrap();
}
