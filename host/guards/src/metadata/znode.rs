//! A write to a znode that a server asks about itself, with no proxy in between.

use weir_base::settings::Settings;
use weir_engine::decision::metadata::{Input, Limit, Occasion};
use weir_zookeeper::keys::{MAX_REPLY, MAX_REQUEST, split_chroot};
use weir_zookeeper::path::join;
use weir_zookeeper::{keys, size};

/// The target's name in the policy's input. The proxy uses the same.
const TARGET: &str = "zookeeper";

/// The input has the length of the request, and the limit that a growing znode meets first. The
/// readers' limit counts even where it is only assumed, since Fluss reads the znode before each
/// write.
pub(super) fn policy_input(settings: &Settings, path: &str, data_bytes: u64) -> Input {
    let address = keys::address(settings, &[]).unwrap_or_default();
    let below_chroot = join(&settings.get(&keys::FLUSS_ROOT), path.trim_start_matches('/'));
    let name = [split_chroot(&address).1, &below_chroot].concat();
    let readable = keys::max_reply(settings).saturating_sub(size::get_data_reply(0));
    let by_readers =
        Limit { value: size::set_data(&name, readable), setting: MAX_REPLY.name().into() };
    let by_servers =
        Limit { value: keys::max_request(settings), setting: MAX_REQUEST.name().into() };
    Input {
        occasion: Occasion::ZnodeWrite,
        target: TARGET.to_owned(),
        bytes: size::set_data(&name, data_bytes),
        name,
        records: 1,
        atomic: true,
        byte_limit: Some(if by_readers.value < by_servers.value { by_readers } else { by_servers }),
        ..Input::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_that_passes_can_be_both_written_and_read_back() {
        let path = "/tabletservers/tables/42/laketable";
        let address = ("zookeeper.address", "zk:2181/prod");
        let large_readers = ("weir.zookeeper.max-reply", "100mb");
        for (settings, most, setting) in [
            (vec![address], 1_048_487, "weir.zookeeper.max-reply"),
            (vec![address, large_readers], 1_048_510, "weir.zookeeper.max-request"),
        ] {
            let input =
                policy_input(&weir::settings::SCHEMA.settings(settings).unwrap(), path, most);
            assert_eq!(input.name, "/prod/fluss/tabletservers/tables/42/laketable");
            let limit = input.byte_limit.unwrap();
            assert_eq!((limit.value, limit.setting.as_str()), (input.bytes, setting));
        }
    }
}
