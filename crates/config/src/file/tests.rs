use super::*;

fn parse(bytes: impl AsRef<[u8]>) -> Result<ConfigFile, String> {
    let environment = Environment::with(&[("HOME", "/home/ann")]);
    ConfigFile::parse(bytes.as_ref(), Path::new("/etc/wharf/config.toml"), &environment)
        .map_err(|error| error.0)
}

#[test]
fn every_byte_order_mark_and_line_ending_is_read() {
    let text = "# Café\nallowed_hosts = ['café']\n[limits]\nrequest_bytes = 2048\n";
    for text in [text.to_owned(), text.replace('\n', "\r\n")] {
        for text in [text.trim_end(), &text] {
            let marked = format!("\u{feff}{text}");
            let utf16 = |bytes: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(bytes).collect();
            let encodings: [Vec<u8>; 4] =
                [text.into(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes), marked.into()];
            for saved in encodings {
                let file = parse(&saved).unwrap();
                assert_eq!(file.limits.request_bytes, 2048, "{saved:?}");
                assert_eq!(file.allowed_hosts, ["café"], "{saved:?}");
            }
        }
    }
}

#[test]
fn a_file_that_cannot_be_decoded_is_refused_with_the_fix() {
    for saved in [&b"p\0o\0r\0t\0=\x001\0"[..], b"roots = ['caf\xe9']"] {
        let error = parse(saved).err().unwrap();
        assert!(error.contains("Save it as UTF-8"), "{error}");
    }
}

#[test]
fn a_parse_error_names_its_line_and_does_not_quote_it() {
    for (text, line, cause) in [
        ("mirror_log = true\n\nprot = 1", 3, "prot"),
        ("[limits]\nsteps = 'many'", 2, "many"),
        ("[limits]\nsteps = 0", 2, "nonzero"),
        ("[models.a]\napi_key = 'sk-secret' oops", 2, ""),
        ("[models.a]\nprovider = 'acme'", 2, "anthropic"),
        ("\nsandbox = false", 2, "`false`, expected one of `auto`, `required`, `off`"),
        ("approval = 1", 1, "read_only"),
        ("[mcp_servers.s]\ncommand = 'sh'\ntimeout_seconds = 0", 3, "nonzero"),
        ("[oidc]\nissuer = 'x'\naudience = 1", 3, "a string or a list of strings"),
    ] {
        let error = parse(text).err().unwrap();
        assert!(error.starts_with(&format!("/etc/wharf/config.toml, line {line}: ")), "{error}");
        assert!(error.contains(cause) && !error.contains("sk-secret"), "{error}");
    }
}

#[test]
fn every_path_starts_from_the_files_folder_or_the_users_home() {
    for (written, meant) in [
        ("work", "/etc/wharf/work"),
        ("../work", "/etc/wharf/../work"),
        ("/srv/work", "/srv/work"),
        ("~", "/home/ann"),
        ("~/work", "/home/ann/work"),
        ("~bob/work", "/etc/wharf/~bob/work"),
    ] {
        let grants = format!("read = ['{written}']\nwrite = ['{written}']");
        let file = parse(format!(
            "roots = ['{written}']\n[grants]\n{grants}\n[mcp_servers.m]\n{grants}\n\
             [agents.a]\n{grants}\nfiles.inside = '{written}'\n[roles.member]\nroots = ['{written}']"
        ))
        .unwrap();
        let (agent, server) = (&file.agents["a"], &file.mcp_servers["m"]);
        let paths = [
            &file.roots[0],
            &file.grants.read[0],
            &file.grants.write[0],
            &agent.read[0],
            &agent.write[0],
            &agent.files[Path::new("inside")],
            &server.read[0],
            &server.write[0],
            &file.roles["member"].roots[0],
        ];
        assert_eq!(paths, [Path::new(meant); 9], "{written}");
    }
}

#[test]
fn an_audience_is_a_string_or_a_list() {
    for (written, meant) in [("'a'", &["a"][..]), ("['a', 'b']", &["a", "b"])] {
        let file = parse(format!("[oidc]\nissuer = 'x'\naudience = {written}")).unwrap();
        assert_eq!(file.oidc.unwrap().audience, meant);
    }
}

#[test]
fn the_homes_file_is_optional_but_a_named_file_must_exist() {
    let folder = tempfile::tempdir().unwrap();
    let (home, named) = (Home::at(folder.path()).unwrap(), folder.path().join("named.toml"));
    let load = |named| ConfigFile::load(&home, named, &Environment::default());
    let port_and_path = |named| load(named).map(|file| (file.port, file.named_path)).unwrap();
    assert_eq!(port_and_path(None), (7420, None));
    assert!(load(Some(&named)).err().unwrap().0.starts_with("cannot read "));

    std::fs::write(home.join("config.toml"), "port = 1").unwrap();
    std::fs::write(&named, "port = 2").unwrap();
    assert_eq!(port_and_path(None), (1, None));
    assert_eq!(port_and_path(Some(&named)), (2, Some(named.clone())));
}

#[test]
fn commands_that_do_not_serve_need_none_of_the_hosts_variables() {
    let text = "store = 'postgres://db/wharf'\n[models.a]\napi_key_env = 'KEY'\n\
                [agents.a]\ncommand = 'sh'\npass_env = ['TOKEN']\n[roles.ci]\nextends = 'member'";
    let file = parse(text).unwrap();
    assert_eq!(file.store_url(None).unwrap().unwrap(), "postgres://db/wharf");
    assert_eq!(file.roles().unwrap().get("ci").unwrap().name, "ci");
    file.check(&Environment::default()).unwrap();
}
