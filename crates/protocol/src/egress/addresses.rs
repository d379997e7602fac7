//! Telling public addresses from those that lead to this machine or its local networks.

use std::net::{IpAddr, Ipv4Addr};

/// The IPv4 address that an IPv6 address stands for, or else the address itself.
pub(super) fn plain(ip: IpAddr) -> IpAddr {
    match ip.to_canonical() {
        // NAT64 has the IPv4 address at the end, and 6to4 has it after the first two bytes.
        IpAddr::V6(ip) => match (ip.segments(), ip.octets()) {
            ([0x64, 0xff9b, 0, 0, 0, 0, ..], [.., a, b, c, d])
            | ([0x2002, ..], [_, _, a, b, c, d, ..]) => Ipv4Addr::new(a, b, c, d).into(),
            _ => ip.into(),
        },
        ip => ip,
    }
}

/// What kind of address this is, or `None` if it is public.
pub(super) fn local_kind(ip: IpAddr) -> Option<&'static str> {
    match plain(ip) {
        ip if ip.is_loopback() || ip.is_unspecified() => Some("loopback"),
        IpAddr::V4(ip) => match ip.octets() {
            [169, 254, ..] => Some("link-local"),
            _ if ip.is_private() => Some("private"),
            // These are carrier-grade NAT, which Tailscale uses, and two clouds' metadata services.
            [100, 64..128, ..] | [168, 63, 129, 16] | [192, 0, 0, _] => Some("private"),
            [0 | 224.., ..] => Some("reserved"),
            _ => None,
        },
        IpAddr::V6(ip) if ip.is_unicast_link_local() => Some("link-local"),
        IpAddr::V6(ip) if ip.is_unique_local() => Some("private"),
        // Every public address is in 2000::/3.
        IpAddr::V6(ip) => (ip.segments()[0] >> 13 != 1).then_some("reserved"),
    }
}
