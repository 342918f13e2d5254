# Branches on either side of the short form's reach, and one that grows only because another has.
start:	jmp 1f
	.skip 127, 0x90
1:	jz 2f
	.skip 128, 0x90
2:	.skip 126, 0x90
	jnz 2b
	jnz 2b
	jmp 3f
	jc start
	.skip 123, 0x90
3:	loop 3b
	jrcxz 3b
	{disp32} jmp 3b
	call start
	leaq 3b+4(%rip), %rax
	cmpb $1, start(%rip)
	movl $(3b - start), 8(%rax)
	rep; movsb
	.intel_syntax noprefix
	lea rax, [rip + start]
	mov ecx, dword ptr fs:[rbx + 4*rcx - 8]
	jne start
	.att_syntax
