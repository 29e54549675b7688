// RUN: mp-opt %s --split-input-file --verify-diagnostics

// expected-error@+1 {{'mp.range' of argument 1 must be two numbers, [low, high], but is [1]}}
func.func private @f(f32, f32 {mp.range = [1]})

// -----

// expected-error@+1 {{must be two numbers}}
func.func private @f(f32 {mp.range = ["0", true]})

// -----

// expected-error@+1 {{must have its low end first, but is [2, 1]}}
func.func private @f(tensor<?xf16> {mp.range = [2, 1]})

// -----

// expected-error@+1 {{must not hold NaN}}
func.func private @f(f32 {mp.range = [0, 0x7FC00000 : f32]})

// -----

// expected-error@+1 {{must hold signed values of 'i8', but is [0, 128]}}
func.func private @f(tensor<4xi8> {mp.range = [0, 128]})

// -----

// expected-error@+1 {{must hold unsigned values of 'i8', but is [-1, 255]}}
func.func private @f(tensor<4xi8> {mp.range = [-1, 255], mp.unsigned})

// -----

// expected-error@+1 {{must hold signed values of 'index'}}
func.func private @f(index {mp.range = [0, 1.5]})

// -----

// expected-error@+1 {{needs floats or signless integers, alone or in a ranked tensor, a memref or packed weights, but the type is 'tensor<*xf32>'}}
func.func private @f(tensor<*xf32> {mp.range = [0, 1]})

// -----

func.func private @valid(f16 {mp.range = [0, 0x7F800000 : f32]}, i8 {mp.range = [0, 255], mp.unsigned},
                         memref<?xi64> {mp.range = [-1, -1]},
                         !mp.packed<4x16xi4, word16_v1, per_channel> {mp.range = [-0.5, 0.5]})
