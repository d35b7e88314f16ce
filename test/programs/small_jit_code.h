/* The machine code of small_jit.c, and the unwind data of its frameless function.
 *
 * Both functions call their second argument with their first. The frameless one first sets the frame
 * pointer to the stack pointer plus its third. FRAMED_RETURN is where the other's call returns to. */
#pragma once

#include <elf.h>
#include <stdint.h>

#define CODE_SIZE 32

// clang-format off
/* A CIE of 24 bytes and an FDE of 28, with 7 and 11 bytes of instructions. The code begins 64 bytes before
 * the field that says so. */
#define CIE(code_unit, word, return_column) \
	20, 0, 0, 0,  0, 0, 0, 0,  1, 'z', 'R', 0,  code_unit, 0x80 - (word), return_column,  1, 0x1b
#define FDE 24, 0, 0, 0,  28, 0, 0, 0,  0xc0, 0xff, 0xff, 0xff,  CODE_SIZE, 0, 0, 0,  0

#if defined(__x86_64__)
enum { MACHINE = EM_X86_64, FRAMED_RETURN = 6 };
/* push rbp; mov rbp, rsp; call rsi; pop rbp; ret */
static const uint8_t framed[] = { 0x55,  0x48, 0x89, 0xe5,  0xff, 0xd6,  0x5d,  0xc3 };
/* push rbp; sub rsp, 32; lea rbp, [rsp + rdx]; call rsi; add rsp, 32; pop rbp; ret */
static const uint8_t frameless[] = { 0x55,  0x48, 0x83, 0xec, 0x20,  0x48, 0x8d, 0x2c, 0x14,  0xff, 0xd6,
                                     0x48, 0x83, 0xc4, 0x20,  0x5d,  0xc3 };
static const uint8_t eh_frame[56] = {
	CIE(1, 8, 16),  0x0c, 7, 8,  0x90, 1,  0, 0, /* CFA = rsp + 8, and rip is just below */
	FDE,  0x41, 0x0e, 16,  0x86, 2,              /* after the push */
	0x44, 0x0e, 48,                              /* after the sub */
};
#elif defined(__i386__)
enum { MACHINE = EM_386, FRAMED_RETURN = 10 };
/* push ebp; mov ebp, esp; push eax; push [ebp + 8]; call [ebp + 12]; leave; ret */
static const uint8_t framed[] = { 0x55,  0x89, 0xe5,  0x50,  0xff, 0x75, 8,  0xff, 0x55, 12,  0xc9,  0xc3 };
/* push ebp; sub esp, 20; push [esp + 28]; mov ebp, [esp + 40]; add ebp, esp; call [esp + 36];
 * add esp, 24; pop ebp; ret */
static const uint8_t frameless[] = { 0x55,  0x83, 0xec, 20,  0xff, 0x74, 0x24, 28,  0x8b, 0x6c, 0x24, 40,
                                     0x01, 0xe5,  0xff, 0x54, 0x24, 36,  0x83, 0xc4, 24,  0x5d,  0xc3 };
static const uint8_t eh_frame[56] = {
	CIE(1, 4, 8),  0x0c, 4, 4,  0x88, 1,  0, 0, /* CFA = esp + 4, and eip is just below */
	FDE,  0x41, 0x0e, 8,  0x85, 2,              /* after the first push */
	0x43, 0x0e, 28,  0x44, 0x0e, 32,            /* after the sub, and the second */
};
#elif defined(__aarch64__)
enum { MACHINE = EM_AARCH64, FRAMED_RETURN = 12 };
/* stp x29, x30, [sp, -48]!; mov x29, sp; blr x1; ldp x29, x30, [sp], 48; ret */
static const uint32_t framed[] = { 0xa9bd7bfd, 0x910003fd, 0xd63f0020, 0xa8c37bfd, 0xd65f03c0 };
/* stp x29, x30, [sp, -48]!; add x29, sp, x2; blr x1; ldp x29, x30, [sp], 48; ret */
static const uint32_t frameless[] = { 0xa9bd7bfd, 0x8b2263fd, 0xd63f0020, 0xa8c37bfd, 0xd65f03c0 };
static const uint8_t eh_frame[56] = {
	CIE(4, 8, 30),  0x0c, 31, 0,  0, 0, 0, 0,  /* CFA = sp */
	FDE,  0x41, 0x0e, 48,  0x9d, 6,  0x9e, 5,  /* after the stp */
};
#elif defined(__arm__)
enum { MACHINE = EM_ARM, FRAMED_RETURN = 16 };
/* push {fp, lr}; mov fp, sp; sub sp, sp, #32; blx r1; mov sp, fp; pop {fp, pc} */
static const uint32_t framed[] = { 0xe92d4800, 0xe1a0b00d, 0xe24dd020, 0xe12fff31, 0xe1a0d00b, 0xe8bd8800 };
/* push {fp, lr}; sub sp, sp, #32; add fp, sp, r2; blx r1; add sp, sp, #32; pop {fp, pc} */
static const uint32_t frameless[] = { 0xe92d4800, 0xe24dd020, 0xe08db002, 0xe12fff31, 0xe28dd020,
                                      0xe8bd8800 };
static const uint8_t eh_frame[56] = {
	CIE(4, 4, 14),  0x0c, 13, 0,  0, 0, 0, 0, /* CFA = sp */
	FDE,  0x41, 0x0e, 8,  0x8b, 2,  0x8e, 1,  /* after the push */
	0x41, 0x0e, 40,                           /* after the sub */
};
#endif
// clang-format on
