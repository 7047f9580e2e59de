// Makes a single-file program, as `dotnet publish` does. The arguments are the host, the folder to
// write to, and the files to bundle.
using System;
using System.IO;
using System.Linq;
using System.Runtime.InteropServices;
using Microsoft.NET.HostModel.AppHost;
using Microsoft.NET.HostModel.Bundle;

string host = Path.Combine(args[1], "host");
HostWriter.CreateAppHost(args[0], host, "Workload.dll");
var files = args.Skip(2).Select(path => new FileSpec(path, Path.GetFileName(path)));
new Bundler("Workload", args[1], BundleOptions.None, OSPlatform.Linux,
            RuntimeInformation.ProcessArchitecture, Environment.Version)
    .GenerateBundle(files.Append(new FileSpec(host, "Workload")).ToList());
