// Frees code and makes other code in its place. A caller's name always ends with the digit of the
// method that it calls.
using System;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;

namespace Shop;

public static class Reuse
{
    [MethodImpl(Program.Kept)] public static void Callee0() { Program.Burn(9999); Program.sink++; }
    [MethodImpl(Program.Kept)] public static void Callee1() { Program.Burn(9999); Program.sink++; }
    [MethodImpl(Program.Kept)] public static void Callee2() { Program.Burn(9999); Program.sink++; }

    public static void Emit(ILGenerator code, int digit)
    {
        code.Emit(OpCodes.Call, typeof(Reuse).GetMethod("Callee" + digit));
        code.Emit(OpCodes.Ldsfld, typeof(Program).GetField("sink"));
        code.Emit(OpCodes.Stsfld, typeof(Program).GetField("sink"));
        code.Emit(OpCodes.Ret);
    }

    [MethodImpl(Program.Kept)]
    static Action Make(int round)
    {
        var method = new DynamicMethod("Caller" + round % 3, null, null);
        Emit(method.GetILGenerator(), round % 3);
        return method.CreateDelegate<Action>();
    }

    [MethodImpl(Program.Kept)]
    static void Use(Func<int, Action> make, int round, double seconds)
    {
        Action action = make(round);
        for (double end = Native.Seconds() + seconds; Native.Seconds() < end;)
            action();
    }

    // Most code lives for a few milliseconds, and some for long enough to be named.
    public static void Cycle(Func<int, Action> make, double seconds)
    {
        double end = Native.Seconds() + seconds;
        for (int round = 0; Native.Seconds() < end; round++)
        {
            Use(make, round, round % 100 == 0 ? 0.35 : 0.002 + round % 4 * 0.002);
            for (int i = 0; i < 3; i++)
            {
                GC.Collect();
                GC.WaitForPendingFinalizers();
            }
        }
    }

    public static void Run(double seconds) => Cycle(Make, seconds);
}

// The same with whole assemblies, which are unloaded.
public static class Unload
{
    [MethodImpl(Program.Kept)]
    static Action Make(int round)
    {
        TypeBuilder type = AssemblyBuilder
            .DefineDynamicAssembly(new AssemblyName("Plugin"), AssemblyBuilderAccess.RunAndCollect)
            .DefineDynamicModule("Plugin").DefineType("Plugin", TypeAttributes.Public);
        string name = "Caller" + round % 3;
        var attributes = MethodAttributes.Public | MethodAttributes.Static;
        Reuse.Emit(type.DefineMethod(name, attributes).GetILGenerator(), round % 3);
        return type.CreateType().GetMethod(name).CreateDelegate<Action>();
    }

    public static void Run(double seconds) => Reuse.Cycle(Make, seconds);
}
