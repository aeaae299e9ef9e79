// On x86-64, Android lets an app make only the modern form of a system call, such as openat for
// open. musl uses those forms where it has no number for the old one, as on Arm.
#include <sys/syscall.h>

#undef SYS_access
#undef SYS_chmod
#undef SYS_dup2
#undef SYS_fork
#undef SYS_link
#undef SYS_lstat
#undef SYS_mkdir
#undef SYS_open
#undef SYS_pipe
#undef SYS_poll
#undef SYS_readlink
#undef SYS_rename
#undef SYS_rmdir
#undef SYS_stat
#undef SYS_symlink
#undef SYS_unlink
