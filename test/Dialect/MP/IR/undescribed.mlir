// RUN: not mp-test-undescribed 2>&1 | FileCheck %s

// CHECK: error: 'mp.forgotten' op does not describe its constraints, so nothing would guard them: derive it from MP_ConstrainedOp
