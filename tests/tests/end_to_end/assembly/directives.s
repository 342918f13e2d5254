/* What both targets' assemblers share. The object is compared with GNU as's. */
	.data
	.globl table, table_end
	.type table, @object
table:	.byte 1, -1, 'a', 0b101, 010, 0xff; .short 300, -2
	.balign 8, 0x55
	.long 1 + 2 * 3, (1 + 2) * 3, 7 % 4 << 2, 1 | 2 + 4, ~5, !5, 3 > 2, 2 == 3, -8 / 3
	.quad 0xfedcba9876543210, table_end - table, later * 2
	.octa 0x0102030405060708090a0b0c0d0e0f10
	.float 1.5, -0.25
	.double 1e100
	.ascii "a\"b\\", "\101\x42\n"
	.asciz "; not /* a comment */"
	.uleb128 624485, table_end - table
	.sleb128 -123456, table - table_end
	.fill 3, 2, 0x1234
	.skip 130, 7
	.p2align 6,, 3
	.skip (2f - 1f) * 2, 9
	.org . + 3, 1
table_end:
	.size table, . - table
	later = 21
	.set inside, table + 4
	.weak other_name
	.set other_name, table
	.hidden table_end
	.comm shared, 24, 8
	.local own
	.comm own, 12, 4

	.pushsection numbers, "a", @progbits
	.macro entry first, second=9, rest:vararg
	.byte \first, \second
	.ifnb \rest
	entry \rest
	.endif
	.endm
1:	entry 1
2:	entry 1, 2, 3, 4, 5
	entry second=7, first=6
	entry 1+1 2*2
	.macro named name
\name\()_label:
	.ifc \name, stop
	.exitm
	.endif
	.byte 99
	.endm
	named go
	named stop
	.purgem named
	.set count, 0
	.rept 3
	.irp step, 1, 10
	.set count, count + \step
	.byte count
	.endr
	.endr
	.irpc digit, 427
	.byte \digit
	.endr
	.if count == 0
	.error "not reached"
	.elseif count == 33
	.ifdef table
	.byte 1
	.else
	.byte 2
	.endif
	.else
	.byte 3
	.endif
	.subsection 1
	.byte 0xbb, 1b - 2b
	.subsection 0
	.byte 0xaa
	.section .rodata.str, "aMS", @progbits, 1
	.string "merged"
	.previous
	.byte 0xac
	.popsection
	.byte 0xdd

	.text
	nop
