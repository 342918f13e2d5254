__asm__(".data\n.p2align 12\n.fill 1023,4,1000\n.globl table\ntable: .long 1,2,3,4,5,6,7,8\n.text");
