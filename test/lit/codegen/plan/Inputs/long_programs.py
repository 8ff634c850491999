"""Prints a long program of the kind that the argument names."""

import sys


def recurrence(steps=400):
    array = f"f32[{steps}]"
    print(f"func.func @main(%a0: !top<{array}>) -> !top<f32[]> {{")
    for i in range(1, steps):
        for name, at in (("before", i - 1), ("here", i)):
            print(
                f"%{name}{i} = top.slice %a{i - 1} from [{at}] to [{at + 1}] by [1]",
                f": {array} -> f32[1]",
            )
        print(f"%sine{i} = top.sin %before{i} : f32[1]")
        print(f"%new{i} = top.mul %sine{i}, %here{i} : f32[1]")
        print(f"%at{i} = top.constant {i} : i32[]")
        print(
            f"%a{i} = top.dynamic_update_slice %a{i - 1}[%at{i}], %new{i}",
            f": {array} at(i32[]), f32[1]",
        )
    print(f"%sum = top.reduce add %a{steps - 1} axes [0] : {array} -> f32[]")
    print("return %sum : !top<f32[]>\n}")


def parameters(count=100):
    array = "!top<f32[500]>"
    types = ", ".join([array] * count)
    print(f"func.func @main({', '.join(f'%x{i}: {array}' for i in range(count))}) -> ({types}) {{")
    for i in range(count):
        print(f"%y{i} = top.exp %x{i} : f32[500]")
    print(f"return {', '.join(f'%y{i}' for i in range(count))} : {types}\n}}")


{"recurrence": recurrence, "parameters": parameters}[sys.argv[1]]()
