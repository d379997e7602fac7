// A library that is preloaded into a host. It records what each sync covered, and makes writes or
// syncs fail on demand.
//
// To turn a fault on, create a file named "full", "failing" or "slow" in the folder DISK_FOLDER. In
// the same folder, a symlink named after an inode stores the size and modification time that the
// inode had at its last sync.
#define _GNU_SOURCE
#include <errno.h>
#include <ftw.h>
#include <limits.h>
#include <pthread.h>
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

// Held while recording, so that syncfs cannot replace a record with a size that it read earlier.
static pthread_mutex_t recording = PTHREAD_MUTEX_INITIALIZER;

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
    // Delay the sync, so that a reply that wrongly does not wait for it arrives first.
    usleep(is_on("slow") ? 20000 : 500);
    if (is_on("failing") && rand() % 3 == 0) return errno = EIO, -1;
    if (syscall(call, fd)) return -1;
    pthread_mutex_lock(&recording);
    record(&before);
    pthread_mutex_unlock(&recording);
    return 0;
}

int fsync(int fd) { return synchronise(SYS_fsync, fd); }
int fdatasync(int fd) { return synchronise(SYS_fdatasync, fd); }

static int record_found(const char *path, const struct stat *found, int kind, struct FTW *at) {
    struct stat now;
    pthread_mutex_lock(&recording);
    if ((kind == FTW_F || kind == FTW_D) && !lstat(path, &now)) record(&now);
    pthread_mutex_unlock(&recording);
    return 0;
}

// syncfs covers the whole file system, but only the files in the home and in this folder are recorded.
int syncfs(int fd) {
    char folder[64];
    snprintf(folder, sizeof folder, "/proc/self/fd/%d/.", fd);
    usleep(is_on("slow") ? 200000 : 0);
    if (is_on("failing") && rand() % 3 == 0) return errno = EIO, -1;
    nftw(getenv("WHARF_HOME"), record_found, 16, FTW_PHYS | FTW_MOUNT);
    nftw(folder, record_found, 16, FTW_PHYS | FTW_MOUNT);
    return syscall(SYS_syncfs, fd);
}

// A full disk often accepts the start of a write, so this does too. An offset of -1 means the
// file's current position.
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
