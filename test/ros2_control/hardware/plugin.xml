<library path="sticky_arm">
  <class name="localfit_test_arm/StickyArm" type="StickyArm"
         base_class_type="hardware_interface::SystemInterface">
    <description>A serial arm with gravity and sticking friction.</description>
  </class>
</library>
