"""The Matmul class of Ascend C. Its C++ only keeps what a kernel sets; the instructions are issued here."""
