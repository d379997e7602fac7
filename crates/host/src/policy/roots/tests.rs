use std::fs;

use wharfd_store::Credential;

use super::*;

#[test]
fn a_folder_must_be_inside_the_hosts_roots_and_unless_shared_inside_ones_own() {
    let temporary = tempfile::tempdir().unwrap();
    let top = temporary.path().canonicalize().unwrap();
    for folder in ["host/ada", "elsewhere"] {
        fs::create_dir_all(top.join(folder)).unwrap();
    }
    std::os::unix::fs::symlink("host/ada", top.join("link")).unwrap();
    let mut config = Config::default();
    config.roots = vec![top.join("host")];
    let roots = vec![top.join("link"), top.join("elsewhere")];
    let credential = Credential { roots, ..Credential::new("ada", "member") };
    let (ada, host_owner) =
        (Principal::of(&credential, &config.roles).unwrap(), Principal::owner());

    for (principal, folder, may_open, may_work_as_guest) in [
        (&ada, "host/ada", true, true),
        (&ada, "host/ada/shop", true, true),
        (&ada, "host/adam", false, true),
        (&ada, "host", false, true),
        (&ada, "elsewhere", false, false),
        (&host_owner, "host/adam", true, true),
        (&host_owner, "elsewhere", false, false),
    ] {
        let (roots, path) = (Roots { config: &config, principal }, top.join(folder));
        assert_eq!(roots.contain(&path), may_open, "{folder}");
        assert_eq!(roots.check_in_session(&path, principal.name()).is_ok(), may_open, "{folder}");
        assert_eq!(roots.check_in_session(&path, "bob").is_ok(), may_work_as_guest, "{folder}");
    }
}
