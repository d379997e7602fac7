use super::*;

fn parse(text: &str) -> Result<HostPattern, String> {
    text.to_owned().try_into()
}

fn egress(lists: &[(ListedIn, &[&str])]) -> Egress {
    let hosts = |hosts: &[&str]| hosts.iter().map(|it| parse(it).unwrap()).collect();
    Egress(lists.iter().map(|(from, it)| Allowlist { from: *from, hosts: hosts(it) }).collect())
}

#[test]
fn hosts_are_read_as_people_write_them() {
    for (written, normal) in [
        (" PyPI.org. ", "pypi.org"),
        ("https://pypi.org/", "pypi.org"),
        ("*.Example.com:8443", "*.example.com:8443"),
        ("*:443", "*:443"),
        ("bücher.de", "xn--bcher-kva.de"),
        ("10.1.2.3/8", "10.0.0.0/8"),
        ("::1", "[::1]"),
        ("[::1]:80", "[::1]:80"),
        ("127.0.0.1:5432", "127.0.0.1:5432"),
    ] {
        let pattern = parse(written).unwrap();
        assert_eq!((pattern.to_string().as_str(), parse(normal).unwrap()), (normal, pattern));
    }
    for wrong in ["", "a b", "a,b", "pypi.org/simple", "py*.org", ".a.com", "*.1.2.3.4", "a:http"] {
        assert!(parse(wrong).unwrap_err().contains("is not a host"), "{wrong}");
    }
    assert!(!parse("https://me:secret@host").unwrap_err().contains("secret"));
}

#[test]
fn a_name_must_be_in_every_list_and_the_refusal_says_which_lack_it() {
    let egress = egress(&[
        (ListedIn::Config, &["*.example.com", "pypi.org:443"]),
        (ListedIn::Argument, &["a.b.example.com", "*"]),
        (ListedIn::ProjectFile, &["*.b.example.com", "pypi.org", "other.org"]),
    ]);
    let common = Vec::from_iter(egress.common().unwrap().into_iter().map(String::from));
    assert_eq!(common, ["a.b.example.com", "*.b.example.com", "pypi.org:443"]);
    for (name, port, refused_by) in [
        ("a.b.example.com", 22, [false, false]),
        ("pypi.org", 443, [false, false]),
        ("pypi.org", 80, [true, false]),
        ("b.example.com", 80, [false, true]),
        ("badexample.com", 80, [true, true]),
    ] {
        let refusal = egress.check_name(name, port).err().unwrap_or_default();
        assert_eq!(["config.toml", ".wharf.toml"].map(|it| refusal.contains(it)), refused_by);
    }
}

#[test]
fn a_local_address_is_refused_unless_it_is_listed_itself() {
    let any = egress(&[(ListedIn::Config, &["*", "10.1.0.0/16", "127.0.0.1:5432"])]);
    let local = "127.0.0.1 127.9.9.9 0.0.0.0 10.2.0.1 172.16.0.1 192.168.1.1 169.254.169.254 \
        100.100.100.200 224.0.0.1 255.255.255.255 ::1 :: fe80::1 fd00:ec2::254 ff02::1 \
        ::ffff:127.0.0.1 ::127.0.0.1 64:ff9b::a00:1 2002:a00:1::";
    let admitted = "8.8.8.8 172.32.0.1 10.1.2.3 ::ffff:10.1.2.3 2606:4700::1 64:ff9b::808:808";
    for (addresses, is_admitted) in [(local, false), (admitted, true)] {
        for ip in addresses.split(' ').map(|it| it.parse().unwrap()) {
            let checked = [None, Some("name")].map(|name| any.check_address(name, ip, 80).is_ok());
            assert_eq!(checked, [is_admitted; 2], "{ip}");
        }
    }
    assert!(any.check_address(None, [127, 0, 0, 1].into(), 5432).is_ok());

    let named = egress(&[(ListedIn::Config, &["name"])]);
    assert!(named.check_address(Some("name"), [8, 8, 8, 8].into(), 80).is_ok());
    assert!(named.check_address(None, [8, 8, 8, 8].into(), 80).is_err());
}
