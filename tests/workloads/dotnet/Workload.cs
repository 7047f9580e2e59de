// Programs that know their own truth. The first argument chooses one, and the second is how many
// seconds of CPU time it takes. With a third, "before" or "after", it waits for a line of input.
using System;
using System.Globalization;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

namespace Shop;

public static unsafe class Native
{
    [DllImport("native", EntryPoint = "thread_seconds")]
    public static extern double Seconds();

    [DllImport("native", EntryPoint = "call_back")]
    public static extern void CallBack(delegate* unmanaged<void> function);

    [DllImport("native", EntryPoint = "call_back")]
    public static extern void CallDelegate(Action function);
}

// Each caller adds to `sink` after its call, so that no call becomes a jump.
public static class Program
{
    public const MethodImplOptions Kept = MethodImplOptions.NoInlining;
    public static long sink;

    [MethodImpl(Kept)]
    public static void Burn(int rounds)
    {
        long value = sink;
        for (int i = 0; i < rounds; i++)
            value = value * 6364136223846793005 + i;
        sink = value;
    }

    public static void Main(string[] arguments)
    {
        double seconds = double.Parse(arguments[1], CultureInfo.InvariantCulture);
        WaitIfAsked(arguments, "before");
        switch (arguments[0])
        {
            case "split": Split.Run(seconds); break;
            case "calls": Calls.Run(seconds); break;
            case "callback": Callback.Run(seconds); break;
            case "sleep": Sleeper.Run(seconds); break;
            case "points": Points.Run(); break;
            case "reuse": Reuse.Run(seconds); break;
            case "unload": Unload.Run(seconds); break;
            case "throw": Thrower.Run(seconds); break;
        }
        WaitIfAsked(arguments, "after");
        sink++;
    }

    static void WaitIfAsked(string[] arguments, string when)
    {
        if (arguments.Length < 3 || arguments[2] != when)
            return;
        Console.WriteLine("ready");
        Console.ReadLine();
    }
}

public static class Split
{
    [MethodImpl(Program.Kept)] static void Sixty() { Program.Burn(1800000); Program.sink++; }
    [MethodImpl(Program.Kept)] static void Thirty() { Program.Burn(900000); Program.sink++; }
    [MethodImpl(Program.Kept)] static void Ten() { Program.Burn(300000); Program.sink++; }

    [MethodImpl(Program.Kept)]
    public static void Run(double seconds)
    {
        for (double end = Native.Seconds() + seconds; Native.Seconds() < end;)
        {
            Sixty();
            Thirty();
            Ten();
        }
    }
}

// Tiny methods, which spend their time in prologues, epilogues and stubs, and keep no frame pointer
// once they are optimised.
public static class Calls
{
    interface IStep { long Second(long value); }

    class Left : IStep
    {
        [MethodImpl(Program.Kept)] public long Second(long value) => Third(value) + value;
    }

    class Right : IStep
    {
        [MethodImpl(Program.Kept)] public long Second(long value) => Third(value) - value;
    }

    static readonly IStep[] steps = { new Left(), new Right() };

    [MethodImpl(Program.Kept)] static long Fourth(long value) => value * 3;
    [MethodImpl(Program.Kept)] static long Third(long value) => Fourth(value) ^ Fourth(value + 1);
    [MethodImpl(Program.Kept)] static long First(long value) => steps[value & 1].Second(value) + 1;

    [MethodImpl(Program.Kept)]
    public static void Run(double seconds)
    {
        for (double end = Native.Seconds() + seconds; Native.Seconds() < end;)
        {
            for (int i = 0; i < 100000; i++)
                Program.sink += First(i);
        }
    }
}

public static unsafe class Callback
{
    [UnmanagedCallersOnly] static void Inner() { Program.Burn(1000000); Program.sink++; }
    [MethodImpl(Program.Kept)] static void Middle() { Native.CallBack(&Inner); Program.sink++; }
    [MethodImpl(Program.Kept)] static void Outer() { Native.CallDelegate(Middle); Program.sink++; }

    [MethodImpl(Program.Kept)]
    public static void Run(double seconds)
    {
        for (double end = Native.Seconds() + seconds; Native.Seconds() < end;)
            Outer();
    }
}

public static class Sleeper
{
    [MethodImpl(Program.Kept)]
    static void Nap(double seconds) { Thread.Sleep((int)(seconds * 1000)); Program.sink++; }

    [MethodImpl(Program.Kept)]
    public static void Run(double seconds)
    {
        Nap(seconds);
        Program.sink++;
    }
}

public static class Thrower
{
    [MethodImpl(Program.Kept)] static void Fail() => throw new InvalidOperationException();

    [MethodImpl(Program.Kept)]
    static void Unwound()
    {
        try { Fail(); }
        finally { Program.Burn(2000); }
    }

    [MethodImpl(Program.Kept)]
    public static void Run(double seconds)
    {
        for (double end = Native.Seconds() + seconds; Native.Seconds() < end;)
        {
            try { Unwound(); }
            catch (InvalidOperationException) { Program.Burn(2000); }
        }
    }
}
