//! Functions of IP networks.

use std::fmt;
use std::net::{Ipv4Addr, Ipv6Addr};

use dashu_int::{IBig, Sign};

use super::arguments::text_list;
use super::signature::*;
use super::{Arguments, Failure, Function, Result};
use crate::value::Value;

/// OpenTofu's limit on the bits that `cidrsubnets` adds to a prefix.
const MAX_NEW_BITS: i64 = 32;

pub static FUNCTIONS: &[Function] = &[
    function("cidrcontains", &[TEXT, TEXT], TO_BOOL, cidrcontains).nullable(),
    function("cidrhost", &[TEXT, NUMBER], TO_TEXT, cidrhost),
    function("cidrnetmask", &[TEXT], TO_TEXT, |args| match network(args)? {
        network if network.width == 32 => Ok(network.address(!network.span()).into()),
        _ => Err(Failure::at(0, "only an IPv4 network has a netmask")),
    }),
    function("cidrsubnet", &[TEXT, NUMBER, NUMBER], TO_TEXT, cidrsubnet),
    function("cidrsubnets", &[TEXT], TO_TEXTS, cidrsubnets).variadic(NUMBER),
];

#[derive(Clone, Copy)]
struct Network {
    first: u128,
    prefix: u32,
    /// The bits in an address: 32 or 128.
    width: u32,
}

impl Network {
    fn parse(text: &str) -> Option<Self> {
        let (address, prefix) = text.split_once('/')?;
        let host = Self::host(address)?;
        let network = Self { prefix: decimal(prefix).filter(|&prefix| prefix <= host.width)?, ..host };
        Some(Self { first: host.first & !network.span(), ..network })
    }

    /// The network of one address. Unlike the standard library, OpenTofu reads octets with leading zeros, as decimal.
    fn host(text: &str) -> Option<Self> {
        if text.contains(':') {
            return Some(Self { first: text.parse::<Ipv6Addr>().ok()?.into(), prefix: 128, width: 128 });
        }
        let octets: Vec<u8> = text.split('.').map(decimal).collect::<Option<_>>()?;
        Some(Self { first: u32::from_be_bytes(octets.try_into().ok()?).into(), prefix: 32, width: 32 })
    }

    /// The distance from its first address to its last.
    fn span(self) -> u128 {
        u128::MAX.checked_shr(128 - self.width + self.prefix).unwrap_or(0)
    }

    fn last(self) -> u128 {
        self.first | self.span()
    }

    /// An IPv4 network written as IPv6 is treated as the former.
    fn unmapped(self) -> Self {
        match Ipv6Addr::from(self.first).to_ipv4_mapped() {
            Some(v4) if self.prefix >= 96 => Self { first: v4.to_bits().into(), prefix: self.prefix - 96, width: 32 },
            _ => self,
        }
    }

    fn address(self, bits: u128) -> String {
        match self.width {
            32 => Ipv4Addr::from(bits as u32).to_string(),
            _ => Ipv6Addr::from(bits).to_canonical().to_string(),
        }
    }

    /// Its first subnet with as many more bits in the prefix as the argument says.
    fn narrowed(self, args: &Arguments, at: usize) -> Result<Self> {
        let prefix = u32::try_from(args.size(at)?).ok().and_then(|more| more.checked_add(self.prefix));
        let too_long =
            || Failure::at(at, format!("the prefix would be longer than the {} bits of an address", self.width));
        Ok(Self { prefix: prefix.filter(|&prefix| prefix <= self.width).ok_or_else(too_long)?, ..self })
    }
}

impl fmt::Display for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let network = self.unmapped();
        write!(f, "{}/{}", network.address(network.first), network.prefix)
    }
}

fn decimal<T: std::str::FromStr>(text: &str) -> Option<T> {
    text.parse().ok().filter(|_| !text.starts_with('+'))
}

fn network(args: &Arguments) -> Result<Network> {
    Network::parse(args.text(0)).ok_or_else(|| Failure::at(0, "not a network in CIDR notation").quoting(args.text(0)))
}

fn cidrcontains(args: &Arguments) -> Result<Value> {
    let (outer, text) = (network(args)?.unmapped(), args.text(1));
    let inner = Network::host(text).or_else(|| Network::parse(text));
    let inner = inner.ok_or_else(|| Failure::at(1, "not an IP address or network").quoting(text))?.unmapped();
    if inner.width != outer.width {
        return Err(Failure::at(1, "one is IPv4 and the other IPv6"));
    }
    Ok((outer.first <= inner.first && inner.last() <= outer.last()).into())
}

fn cidrhost(args: &Arguments) -> Result<Value> {
    let (network, number) = (network(args)?, args.big_integer(1)?);
    let offset = if number.sign() == Sign::Negative { IBig::from(network.span()) + 1 + number } else { number };
    let offset = u128::try_from(offset).ok().filter(|&offset| offset <= network.span());
    let offset = offset.ok_or_else(|| Failure::at(1, "the network is too small to have a host with this number"))?;
    Ok(network.address(network.first + offset).into())
}

fn cidrsubnet(args: &Arguments) -> Result<Value> {
    let network = network(args)?;
    let subnet = network.narrowed(args, 1)?;
    let offset = u128::try_from(args.big_integer(2)? * (IBig::from(subnet.span()) + 1)).ok();
    let offset = offset.filter(|&offset| offset <= network.span());
    let offset = offset.ok_or_else(|| Failure::at(2, "the new bits are too few for a subnet with this number"))?;
    Ok(Network { first: network.first + offset, ..subnet }.to_string().into())
}

fn cidrsubnets(args: &Arguments) -> Result<Value> {
    let network = network(args)?;
    let mut free = Some(network.first);
    let subnets = (1..args.len()).map(|at| {
        if !(1..=MAX_NEW_BITS).contains(&args.integer(at)?) {
            return Err(Failure::at(at, format!("a prefix must grow by 1 to {MAX_NEW_BITS} bits")));
        }
        let subnet = network.narrowed(args, at)?;
        let first = free.and_then(|free| free.checked_next_multiple_of(subnet.span() + 1));
        let first = first.filter(|&first| first <= network.last());
        let subnet =
            Network { first: first.ok_or_else(|| Failure::at(at, "no room is left for this subnet"))?, ..subnet };
        free = subnet.last().checked_add(1);
        Ok(subnet.to_string())
    });
    subnets.collect::<Result<Vec<_>>>().map(text_list)
}
