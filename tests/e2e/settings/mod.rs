//! Settings: the file, its layers, and `weir config`.

mod check;
mod limits;
mod live;
mod manual;
mod own_files;

const LIMIT: &str = "server.data-disk.write-limit-ratio";
const RECOVER: &str = "server.data-disk.write-recover-ratio";
