//! [`is_public`]: which IP addresses a listed name may resolve to.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// Whether `address` is on the internet, as opposed to this machine or a network around it.
pub fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => is_public_v4(address),
        IpAddr::V6(address) => is_public_v6(address),
    }
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    let reserved = matches!(
        address.octets(),
        [0 | 224.., ..] // this network; multicast and above
            | [100, 64..=127, ..] // carrier NAT, also used by VPNs and clouds
            | [192, 0, 0, _] // protocol assignments
            | [198, 18..=19, ..] // benchmarking
    );
    !(reserved
        || address.is_private()
        || address.is_loopback()
        || address.is_link_local()
        || address.is_documentation())
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    match address.segments() {
        // NAT64 and 6to4 lead to the IPv4 address inside them.
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
            is_public_v4((u32::from(high) << 16 | u32::from(low)).into())
        }
        // Protocol assignments, Teredo among them, and documentation.
        [0x2001, 0..0x200 | 0xdb8, ..] => false,
        [first, ..] => (0x2000..0x3fff).contains(&first),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_addresses_of_the_internet_are_public() {
        let public = "1.2.3.4 172.32.0.1 100.128.0.1 2a00::1 ::ffff:1.2.3.4 64:ff9b::102:304";
        let inner = "0.0.0.0 10.0.0.1 127.0.0.2 169.254.1.1 172.16.0.1 192.168.0.1 100.64.0.1 \
            224.0.0.1 255.255.255.255 :: ::1 fe80::1 fd00::1 ff02::1 ::ffff:127.0.0.1 ::10.0.0.1 \
            64:ff9b::a00:1 2002:7f00:1:: 2001::1";
        for (list, expected) in [(public, true), (inner, false)] {
            for address in list.split(' ') {
                assert_eq!(is_public(address.parse().unwrap()), expected, "{address}");
            }
        }
    }
}
