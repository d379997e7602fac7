use super::*;

/// Each item is a kind and a place, such as `read /usr`. The result omits the links in `/dev`.
fn laid_out(items: &[&str]) -> Vec<String> {
    let mut layout = Layout::default();
    for item in items {
        let (kind, at) = item.split_once(' ').unwrap();
        match kind {
            "list" => layout.granted.push((at.into(), Grant::List)),
            "read" => layout.granted.push((at.into(), Grant::Read)),
            "write" => layout.granted.push((at.into(), Grant::Write)),
            "split" => layout.split.push(at.into()),
            "own" => layout.own.push(("/private".into(), at.into())),
            "copy" => layout.copies.push(("/private".into(), at.into())),
            _ => layout.symlinks.push((at.into(), "target".into())),
        }
    }
    let mounts = layout.into_mounts().into_iter().filter(|mount| !mount.at().starts_with("/dev"));
    let describe = |mount: Mount| {
        let kind = match &mount {
            Mount::Symlink { .. } => "link",
            Mount::Folder { .. } => "split",
            Mount::Mask { .. } => "mask",
            Mount::Bind { at, source, writable } if at == source => {
                if *writable {
                    "write"
                } else {
                    "read"
                }
            }
            Mount::Bind { writable, .. } => {
                if *writable {
                    "own"
                } else {
                    "copy"
                }
            }
        };
        format!("{kind} {}", mount.at().display())
    };
    mounts.map(describe).collect()
}

#[test]
fn a_mount_is_kept_only_if_it_adds_to_the_one_above_it() {
    for (items, expected) in [
        (&["read /a/b", "read /a", "read /ab"][..], &["read /a", "read /ab"][..]),
        (&["write /a/b", "read /a"], &["read /a", "write /a/b"]),
        (&["read /a/b", "write /a"], &["write /a"]),
        (&["read /a", "write /a"], &["write /a"]),
        (&["read /a", "write /a/b", "read /a/c"], &["read /a", "write /a/b"]),
        (&["list /etc", "read /etc/hosts"], &["read /etc/hosts"]),
        (&["read /", "own /", "read relative"], &[]),
    ] {
        assert_eq!(laid_out(items), expected, "{items:?}");
    }
}

#[test]
fn a_grant_replaces_an_own_folder_at_or_below_it_and_appears_inside_one_above_it() {
    for (items, expected) in [
        (&["own /tmp", "write /tmp"][..], &["write /tmp"][..]),
        (&["own /home/a", "read /home"], &["read /home"]),
        (
            &["read /tmp/a/bin", "own /tmp/a", "own /tmp"],
            &["own /tmp", "own /tmp/a", "read /tmp/a/bin"],
        ),
        (&["copy /a/.npmrc", "read /a/.npmrc"], &["read /a/.npmrc"]),
        (&["own /a", "split /a", "write /a/b"], &["split /a", "write /a/b"]),
        (&["copy /etc/a", "read /etc"], &["read /etc", "copy /etc/a"]),
    ] {
        assert_eq!(laid_out(items), expected, "{items:?}");
    }
}

#[test]
fn nothing_is_mounted_through_a_symlink_and_none_is_made_in_a_granted_folder() {
    for (items, expected) in [
        (&["read /bin", "link /bin", "link /bin", "read /bin/sh"][..], &["link /bin"][..]),
        (&["write /a", "link /a/link"], &["write /a"]),
        (&["own /a", "link /a/link"], &["own /a", "link /a/link"]),
    ] {
        assert_eq!(laid_out(items), expected, "{items:?}");
    }
}
