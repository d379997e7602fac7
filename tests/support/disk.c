// Preloaded into a host, this records what each sync covered, and fails writes or syncs on demand.
//
// In the folder DISK_FOLDER, a file named "full", "failing" or "slow" turns that fault on, and a link
// named after an inode holds the size and time that it had when it was last synced.
#define _GNU_SOURCE
#include <errno.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static int is_on(const char *fault) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", getenv("DISK_FOLDER"), fault);
    return access(path, F_OK) == 0;
}

static void record(const struct stat *synced) {
    char state[64], fresh[PATH_MAX], path[PATH_MAX];
    snprintf(state, sizeof state, "%lld %lld.%ld", (long long)synced->st_size,
             (long long)synced->st_mtim.tv_sec, synced->st_mtim.tv_nsec);
    snprintf(fresh, sizeof fresh, "%s/new-%ld", getenv("DISK_FOLDER"), syscall(SYS_gettid));
    snprintf(path, sizeof path, "%s/%llu", getenv("DISK_FOLDER"), (unsigned long long)synced->st_ino);
    unlink(fresh);
    if (symlink(state, fresh) || rename(fresh, path)) perror("cannot record a sync");
}

static int synchronise(long call, int fd) {
    struct stat before;
    if (fstat(fd, &before)) return -1;
    // Time for a reply that does not wait for this sync to arrive ahead of it.
    usleep(is_on("slow") ? 20000 : 500);
    if (is_on("failing") && rand() % 3 == 0) return errno = EIO, -1;
    if (syscall(call, fd)) return -1;
    record(&before);
    return 0;
}

int fsync(int fd) { return synchronise(SYS_fsync, fd); }
int fdatasync(int fd) { return synchronise(SYS_fdatasync, fd); }

static int record_found(const char *path, const struct stat *found, int kind, struct FTW *at) {
    if (kind == FTW_F || kind == FTW_D) record(found);
    return 0;
}

// Of all that this covers, only the home is recorded.
int syncfs(int fd) {
    if (is_on("failing") && rand() % 3 == 0) return errno = EIO, -1;
    nftw(getenv("WHARF_HOME"), record_found, 16, FTW_PHYS | FTW_MOUNT);
    return syscall(SYS_syncfs, fd);
}

// A full disk often takes the start of a write. An offset of -1 is the file's position.
static ssize_t put(int fd, const void *bytes, size_t count, off64_t offset) {
    struct stat file;
    if (fd > STDERR_FILENO && !fstat(fd, &file) && S_ISREG(file.st_mode) && is_on("full")) {
        if (count < 2 || rand() % 2) return errno = ENOSPC, -1;
        count /= 2;
    }
    return offset < 0 ? syscall(SYS_write, fd, bytes, count)
                      : syscall(SYS_pwrite64, fd, bytes, count, offset);
}

ssize_t write(int fd, const void *bytes, size_t count) { return put(fd, bytes, count, -1); }
ssize_t pwrite(int fd, const void *bytes, size_t count, off_t at) { return put(fd, bytes, count, at); }
ssize_t pwrite64(int fd, const void *bytes, size_t count, off64_t at) { return put(fd, bytes, count, at); }
