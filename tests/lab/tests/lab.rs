//! The scenarios, one file each. They share a test binary so that their guests run side by side.

mod kernel_lab {
    mod setup;
}
