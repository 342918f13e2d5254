import std.algorithm, std.exception, std.range, std.stdio;

int checked(int n)
{
    enforce(n % 2 == 0, "odd");
    return n * n;
}

void main()
{
    iota(1, 11).map!(n => checked(n).ifThrown(1)).sum.writeln;
}
