use std::os::unix::fs::symlink;

use super::*;

fn file_in(folder: &Path, text: &str) -> ConfigFile {
    ConfigFile::parse(text.as_bytes(), &folder.join("config.toml"), &Environment::default())
        .unwrap()
}

fn resolve(text: &str, overrides: Overrides) -> Result<Config, ConfigError> {
    Config::resolve(file_in(Path::new("/"), text), overrides, &Environment::default())
}

/// A temporary folder, and its canonical path.
fn folder_with(subfolders: &[&str]) -> (tempfile::TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().canonicalize().unwrap();
    subfolders.iter().for_each(|name| std::fs::create_dir_all(path.join(name)).unwrap());
    (folder, path)
}

#[test]
fn an_empty_file_gives_a_sandboxed_host_on_loopback() {
    let config = resolve("", Overrides::default()).unwrap();
    assert_eq!((config.bind, config.port), (IpAddr::from([127, 0, 0, 1]), 7420));
    assert_eq!((config.transport, config.mcp_mode), (Transport::All, McpMode::Stateless));
    assert_eq!((config.sandbox, config.network, config.approval), (SandboxMode::Auto, true, None));
    assert_eq!((config.limits.request_bytes, config.limits.result_bytes), (16 << 20, 32 << 10));
    assert_eq!((&config.store, &config.kube.namespace), (&None, &None));
    assert!(config.allows_folder(Path::new("/anywhere")));
}

#[test]
fn a_flag_overrides_the_file() {
    let (_guard, folder) = folder_with(&["in-file", "in-flag"]);
    let text = "bind = '10.0.0.1'\nport = 1\nroots = ['in-file']\ntransport = 'mcp'\n\
                mcp_mode = 'stateful'\nstore = 'postgres://file'\n\
                [kube]\nnamespace = 'file'\npods_only = true";
    let flags = Overrides {
        bind: Some([10, 0, 0, 2].into()),
        port: Some(2),
        roots: vec![folder.join("in-flag")],
        transport: Some(Transport::Rest),
        mcp_mode: Some(McpMode::Stateless),
        store: Some("postgres://flag".into()),
        kube_namespace: Some("flag".into()),
    };
    for (overrides, number, transport, mode, source) in [
        (Overrides::default(), 1, Transport::Mcp, McpMode::Stateful, "file"),
        (flags, 2, Transport::Rest, McpMode::Stateless, "flag"),
    ] {
        let file = file_in(&folder, text);
        let config = Config::resolve(file, overrides, &Environment::default()).unwrap();
        assert_eq!((config.bind, config.port), (IpAddr::from([10, 0, 0, number]), number.into()));
        assert_eq!(config.roots, [folder.join(format!("in-{source}"))]);
        assert_eq!((config.transport, config.mcp_mode), (transport, mode));
        assert_eq!(config.store, Some(format!("postgres://{source}")));
        assert_eq!((config.kube.namespace.as_deref(), config.kube.pods_only), (Some(source), true));
    }
}

#[test]
fn the_checks_apply_after_the_flags() {
    let text = "store = 'wrong'\nroots = ['/no/such/folder']\n[templates.t]\nimage = 'i'";
    let overrides = Overrides {
        store: Some(String::new()),
        roots: vec!["/".into()],
        kube_namespace: Some("team".into()),
        ..Overrides::default()
    };
    assert_eq!(resolve(text, overrides).unwrap().store, None);
}

#[test]
fn each_invalid_setting_is_refused_with_its_cause() {
    for (text, cause) in [
        ("roots = ['/no/such/folder']", "the root /no/such/folder is not a folder"),
        ("roots = ['/dev/null']", "the root /dev/null is not a folder"),
        ("limits.request_bytes = 1023", "limits.request_bytes must be from 1024 to 67108864"),
        ("limits.result_bytes = 67108865", "limits.result_bytes must be from"),
        ("limits.scrollback_bytes = 0", "limits.scrollback_bytes must be from"),
        ("grants.env = ['WHARF_TOKEN']", "grants.env: WHARF_TOKEN is the host's own"),
        ("[templates.t]\nimage = 'i'", "[templates] needs a cluster"),
        ("store = 'mysql://db/wharf'", "store must be a URL such as postgres://"),
        ("[agents.a]", "[agents.a]: it needs a command"),
        ("[mcp_servers.m]", "[mcp_servers.m]: it needs either"),
        ("default_model = 'a'", "there is no [models.a] table"),
        ("[roles.ci]", "[roles.ci] needs extends"),
    ] {
        let error = resolve(text, Overrides::default()).err().unwrap().0;
        assert!(error.contains(cause), "{text}: {error}");
    }
    let at_the_bounds = "limits = { request_bytes = 1024, result_bytes = 67108864 }";
    assert!(resolve(at_the_bounds, Overrides::default()).is_ok());
}

#[test]
fn a_root_allows_the_folders_under_its_canonical_path() {
    let (_guard, folder) = folder_with(&["real"]);
    symlink("real", folder.join("link")).unwrap();
    let file = file_in(&folder, "roots = ['link']");
    let config = Config::resolve(file, Overrides::default(), &Environment::default()).unwrap();
    for (name, is_allowed) in [("real", true), ("real/a", true), ("really", false), ("", false)] {
        assert_eq!(config.allows_folder(&folder.join(name)), is_allowed, "{name}");
    }
}

#[test]
fn a_grant_may_pass_through_a_link_only_on_the_way_to_the_users_home() {
    let (_guard, folder) = folder_with(&["real/ann/data"]);
    symlink("real", folder.join("link")).unwrap();
    let resolve = |table: &str, user_home: &str| {
        let file = file_in(&folder, &format!("{table} = ['link/ann/data']"));
        let environment = Environment::with(&[("HOME", folder.join(user_home).to_str().unwrap())]);
        Config::resolve(file, Overrides::default(), &environment)
    };
    for table in ["grants.read", "grants.write", "agents.a.read", "mcp_servers.m.write"] {
        let error = resolve(table, "real/ann").err().unwrap().0;
        assert!(error.contains("link is a link"), "{table}: {error}");
    }
    let config = resolve("grants.write", "link/ann").unwrap();
    assert_eq!(config.grants.write, [folder.join("real/ann/data")]);
}

#[test]
fn a_diagnosis_checks_models_but_not_the_store_or_the_roles() {
    let diagnose = |text| {
        Config::resolve_for_diagnosis(file_in(Path::new("/"), text), &Environment::default())
    };
    assert!(diagnose("store = 'wrong'\n[roles.ci]").is_ok());
    assert!(diagnose("[models.a]\napi_key_env = 'KEY'").is_err());
}
