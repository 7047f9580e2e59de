// Stops at known points. At each it prints the runtime's own stack trace, and then spins in a C
// function that has the point's number.
using System;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.Diagnostics;
using System.IO;
using System.Linq;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Runtime.Loader;
using System.Threading;
using System.Threading.Tasks;

namespace Shop;

public static class Points
{
    static readonly IntPtr library =
        NativeLibrary.Load(Path.Combine(AppContext.BaseDirectory, "libnative.so"));
    static int number = 10;

    static string NameOf(MethodBase method)
    {
        Type type = method.DeclaringType;
        if (type != null && type.IsGenericType)
            type = type.GetGenericTypeDefinition();
        return type == null ? method.Name : type.FullName + "." + method.Name;
    }

    [MethodImpl(Program.Kept)]
    public static unsafe void Here(string what)
    {
        var names = new StackTrace().GetFrames().Select(frame => NameOf(frame.GetMethod()));
        string point = "point_" + number++;
        Console.WriteLine($"{point}\t{what}\t{string.Join(';', names.Reverse())}");
        ((delegate* unmanaged<void>)NativeLibrary.GetExport(library, point))();
        Program.sink++;
    }

    class Box<T>
    {
        public Box() { Here("constructor"); }
        public class Lid { public static void Open<U>() { Here("generic"); } }
    }

    struct Größe { public void Maß() { Here("unicode"); } }

    static IEnumerable<int> Yields() { Here("iterator"); yield return 1; }

    static async Task Awaits() { await Task.Delay(1); Here("async"); }

    static unsafe void Allocates(int size)
    {
        byte* bytes = stackalloc byte[size];
        Here("stackalloc");
        Program.sink += bytes[size / 2];
    }

    static void Finally()
    {
        try { Program.sink++; }
        finally { Here("finally"); }
    }

    // The loop makes the runtime replace the method while it runs.
    static void Replaced()
    {
        for (int i = 0; i <= 200000; i++)
        {
            if (i == 200000)
                Here("on-stack replacement");
        }
    }

    public static void Reflected() { Here("reflection"); }

    static void Emit(ILGenerator code, string what)
    {
        code.Emit(OpCodes.Ldstr, what);
        code.Emit(OpCodes.Call, typeof(Points).GetMethod("Here"));
        code.Emit(OpCodes.Ldsfld, typeof(Program).GetField("sink"));
        code.Emit(OpCodes.Stsfld, typeof(Program).GetField("sink"));
        code.Emit(OpCodes.Ret);
    }

    static Action EmitType()
    {
        TypeBuilder type = AssemblyBuilder
            .DefineDynamicAssembly(new AssemblyName("Emitted"), AssemblyBuilderAccess.Run)
            .DefineDynamicModule("Emitted").DefineType("Made.Proxy", TypeAttributes.Public);
        var attributes = MethodAttributes.Public | MethodAttributes.Static;
        Emit(type.DefineMethod("Forward", attributes).GetILGenerator(), "emitted type");
        return type.CreateType().GetMethod("Forward").CreateDelegate<Action>();
    }

    public static void Loaded(Action<string> here) { here("assembly in memory"); }

    static void CallCopy()
    {
        var bytes = new MemoryStream(File.ReadAllBytes(
            Path.Combine(AppContext.BaseDirectory, "Workload.dll")));
        new AssemblyLoadContext("copy").LoadFromStream(bytes).GetType("Shop.Points")
            .GetMethod("Loaded").CreateDelegate<Action<Action<string>>>()(Here);
    }

    public static void Run()
    {
        Here("plain");
        _ = new Box<string>();
        Box<int>.Lid.Open<long>();
        Box<string>.Lid.Open<object>();
        new Größe().Maß();
        _ = Yields().ToList();
        Awaits().Wait();
        Allocates(5000);
        Finally();
        Replaced();
        new List<string> { "b", "a" }.Sort((_, _) => { Here("precompiled generic"); return 0; });
        new List<int> { 2, 1 }.Sort((_, _) => { Here("precompiled over int"); return 0; });
        new ConcurrentDictionary<string, object>().GetOrAdd("", _ => { Here("library"); return 1; });
        EmitType()();
        CallCopy();
        var thread = new Thread(() => Here("thread"));
        thread.Start();
        thread.Join();
        typeof(Points).GetMethod("Reflected").Invoke(null, null);

        // Code that may be freed is named only while it is known to have stayed.
        var method = new DynamicMethod("Improvised", null, null);
        Emit(method.GetILGenerator(), "dynamic method");
        Action improvised = method.CreateDelegate<Action>();
        for (int i = 0; i < 3; i++)
        {
            improvised();
            Thread.Sleep(250);
        }
        GC.KeepAlive(improvised);
    }
}
