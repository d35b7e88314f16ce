#include "lib/seccomp_filter.h"

#include <link.h>
#include <linux/audit.h>
#include <linux/seccomp.h>

#include "lib/sys.h"

extern const ElfW(Ehdr) __ehdr_start __attribute__((visibility("hidden"))); // NOLINT: the linker's name

/* All that a connected process, or a child that it starts, may ask of the kernel on our behalf. */
static const uint16_t our_calls[] = {
	SYS_clock_gettime,   SYS_close,          SYS_connect,  SYS_faccessat, SYS_fgetxattr, SYS_futex,
	SYS_getcwd,          SYS_geteuid,        SYS_getgid,   SYS_getpid,    SYS_getppid,   SYS_getsockopt,
	SYS_gettid,          SYS_getuid,         SYS_madvise,  SYS_mincore,   SYS_mprotect,  SYS_munmap,
	SYS_nanosleep,       SYS_openat,         SYS_ppoll,    SYS_prctl,     SYS_preadv,    SYS_readlinkat,
	SYS_recvmsg,         SYS_rt_sigprocmask, SYS_sendto,   SYS_socket,    SYS_statx,     SYS_write,
#ifdef __arm__
	SYS_readlinkat,
#endif
#ifdef SYS_getuid32
	SYS_clock_gettime64, SYS_geteuid32,      SYS_getgid32, SYS_getuid32,
#endif
#ifdef SYS_mmap2
	SYS_mmap2,
#else
	SYS_mmap,
#endif
};

static const uint16_t leak_scan_calls[] = { SYS_clone,  SYS_getdents64, SYS_kill,  SYS_lseek, SYS_pread64,
	                                    SYS_ptrace, SYS_tgkill,     SYS_wait4, SYS_waitid };

static uint32_t own_architecture(void)
{
	return __ehdr_start.e_machine | (sizeof(void *) == 8 ? __AUDIT_ARCH_64BIT : 0) |
	       (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? __AUDIT_ARCH_LE : 0);
}

static bool is_taken(const struct sock_filter *jump, uint32_t value)
{
	switch (BPF_OP(jump->code)) {
	case BPF_JEQ:
		return value == jump->k;
	case BPF_JGT:
		return value > jump->k;
	case BPF_JGE:
		return value >= jump->k;
	default:
		return value & jump->k;
	}
}

/* Runs the filter as the kernel would, as far as the call's number and architecture decide it. */
static bool allows(const struct sock_fprog *filter, uint32_t call)
{
	uint32_t value = 0;

	for (uint64_t at = 0; at < filter->len; at++) {
		const struct sock_filter *step = &filter->filter[at];
		uint32_t action = step->k & SECCOMP_RET_ACTION_FULL;
		bool is_load = step->code == (BPF_LD | BPF_W | BPF_ABS);

		if (is_load && step->k == offsetof(struct seccomp_data, nr))
			value = call;
		else if (is_load && step->k == offsetof(struct seccomp_data, arch))
			value = own_architecture();
		else if (step->code == (BPF_ALU | BPF_AND))
			value &= step->k;
		else if (step->code == (BPF_JMP | BPF_JA))
			at += step->k;
		else if (BPF_CLASS(step->code) == BPF_JMP && BPF_SRC(step->code) == BPF_K)
			at += is_taken(step, value) ? step->jt : step->jf;
		else
			return step->code == BPF_RET &&
			       (action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG);
	}
	return false;
}

bool seccomp_filter_spares_us(const struct sock_fprog *filter, bool scans_leaks)
{
	for (size_t i = 0; i < COUNT_OF(our_calls); i++)
		if (!allows(filter, our_calls[i]))
			return false;
	for (size_t i = 0; scans_leaks && i < COUNT_OF(leak_scan_calls); i++)
		if (!allows(filter, leak_scan_calls[i]))
			return false;
	return true;
}
