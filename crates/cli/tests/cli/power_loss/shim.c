/* Preloaded into the program under test. Before each sync it tells the test which file is meant,
 * and waits while the test looks at the disk. It opens none of the program's files, since closing
 * one would drop the program's locks on it.
 *
 * A sync made by a raw system call is not seen, and so counts as missing. */
#define _GNU_SOURCE
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

static void announce(int fd) {
    const char *path = getenv("POWER_LOSS_SOCKET");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    struct stat file;
    if (path == NULL || strlen(path) >= sizeof address.sun_path || fstat(fd, &file) != 0) {
        abort();
    }
    memcpy(address.sun_path, path, strlen(path));

    const uint64_t inode = file.st_ino;
    char go_on = 0;
    const int test = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (test < 0 || connect(test, (const struct sockaddr *)&address, sizeof address) != 0 ||
        write(test, &inode, sizeof inode) != sizeof inode ||
        TEMP_FAILURE_RETRY(read(test, &go_on, 1)) != 1) {
        abort();
    }
    close(test);
}

int fsync(int fd) {
    announce(fd);
    return (int)syscall(SYS_fsync, fd);
}

int fdatasync(int fd) {
    announce(fd);
    return (int)syscall(SYS_fdatasync, fd);
}
