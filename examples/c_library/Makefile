CFLAGS ?= -O2 -Wall -Wextra

libkernels.so: kernels.c
	$(CC) $(CFLAGS) -shared -fPIC -o $@ $< -lm
