//! Has clang read the C headers as it would for the target.

use std::path::Path;

const TYPES: &str = "ibv_(ah_attr|async_event|send_wr|wc)|umad_(ca|port)_t|ib_user_mad|ifreq|sockaddr_in\
    |ethtool_(gstrings|stats|stringset)|rdma_ucm_.*|ib_uverbs_qp_attr\
    |nlmsghdr|nlattr|genlmsghdr|ifinfomsg|ifaddrmsg|rtmsg|rtattr_type_t|rtnexthop|dcbmsg|dcb_app|ieee_.*|dcbnl_(attrs|commands)";
const CONSTANTS: &str = "AF_INET6?|SIOC.*|ETHTOOL_G.*|ETH_GSTRING_LEN|RDMA_.*|RTM_.*|IFA_.*|IEEE_.*|CTRL_.*";

fn main() {
    println!("cargo::rerun-if-changed=headers.h");
    let verbs = pkg_config::Config::new().cargo_metadata(false).probe("libibverbs").unwrap();
    let folders = verbs.include_paths.iter().map(|folder| format!("-I{}", folder.display()));
    let bindings = bindgen::builder()
        .header("headers.h")
        .clang_args(folders)
        .allowlist_type(format!("({TYPES})"))
        .allowlist_var(format!("({CONSTANTS})"))
        .prepend_enum_name(false)
        .derive_debug(false)
        .generate_comments(false)
        .layout_tests(false)
        .rustfmt_bindings(false)
        .generate()
        .expect("clang reads headers.h, which needs libibverbs-dev and libibumad-dev");
    bindings.write_to_file(Path::new(&std::env::var("OUT_DIR").unwrap()).join("c.rs")).unwrap();
}
